<!-- A flat box of 1 kg on a rough floor. Its label is only drawn. -->
<mujoco>
  <worldbody>
    <geom type="plane" size="0 0 1" friction="1"/>
    <body name="crate" pos="0 0 0.02">
      <freejoint/>
      <geom type="box" size="0.15 0.15 0.02" mass="1" friction="0.5"/>
      <geom name="label" size="0.01" mass="0" friction="3" contype="0" conaffinity="0"/>
    </body>
  </worldbody>
</mujoco>
