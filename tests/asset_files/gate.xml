<!-- A root that hangs on two hinges about different points. -->
<mujoco>
  <worldbody>
    <body name="gate" pos="30 0 2">
      <joint name="swing" pos="0.2 0 0" axis="0 0 1"/>
      <joint name="flap" pos="0 0 0.3" axis="1 0 0"/>
      <geom size="0.1" contype="0" conaffinity="0"/>
    </body>
  </worldbody>
</mujoco>
