<!-- A free and a ball joint among the hinges, so that coordinates and DOFs are numbered differently. -->
<mujoco>
  <compiler angle="radian"/>
  <default><geom size="0.05" contype="0" conaffinity="0"/></default>
  <worldbody>
    <body name="chest" pos="20 0 3">
      <freejoint/>
      <geom type="box" size="0.1 0.15 0.2" pos="0.02 0 0.05"/>
      <body name="collar" pos="0 0.2 0.1">
        <joint name="shrug" axis="1 0 0"/>
        <joint name="hunch" axis="0 0 1"/>
        <geom pos="0 0.05 0"/>
        <body name="arm" pos="0 0.1 0" quat="0.8 0.3 0.1 -0.4">
          <joint type="ball" pos="0.02 -0.03 0"/>
          <geom type="capsule" fromto="0 0 0 0.05 0.25 0"/>
          <body name="hand" pos="0.05 0.25 0">
            <joint name="wrist" axis="1 0 0.5"/>
            <geom pos="0 0.1 0"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
