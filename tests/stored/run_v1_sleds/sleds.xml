<mujoco>
  <default><geom size="0.1" friction="0.1"/><joint type="slide"/></default>
  <worldbody>
    <geom type="plane" size="0 0 1" friction="0.3"/>
    <body name="first" pos="0 0 0.1"><joint name="along1" axis="1 0 0"/><joint name="up1"/><geom/></body>
    <body name="second" pos="0 1 0.1"><joint name="along2" axis="1 0 0"/><joint name="up2"/><geom/></body>
  </worldbody>
</mujoco>
