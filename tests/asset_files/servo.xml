<!-- A rotor in degrees, whose gains and effort limit come from its actuator alone. -->
<mujoco>
  <worldbody>
    <body name="rotor" pos="50 0 1">
      <joint name="hinge" range="-90 90" damping="0.7"/>
      <inertial pos="0 0 0" mass="3" diaginertia="0.25 0.25 0.25"/>
    </body>
  </worldbody>
  <actuator><position joint="hinge" kp="100" dampratio="1" forcerange="-6 6"/></actuator>
</mujoco>
