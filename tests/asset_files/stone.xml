<!-- A free body that touches nothing, with its centre of mass off its origin and tilted axes of inertia. -->
<mujoco>
  <worldbody>
    <body name="stone" pos="0 0 2">
      <freejoint/>
      <inertial pos="0.1 0 0" quat="0.9 0.3 -0.2 0.1" mass="2" diaginertia="0.2 0.3 0.4"/>
    </body>
  </worldbody>
</mujoco>
