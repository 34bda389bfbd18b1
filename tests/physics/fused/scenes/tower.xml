<mujoco>
  <!-- Five boxes, each a little turned and off the centre of the one below. -->
  <option timestep="0.002"/>
  <default><geom type="box" size="0.05 0.04 0.03"/></default>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1"/>
    <body pos="0 0 0.03"><freejoint/><geom mass="0.5"/></body>
    <body pos="0.005 0 0.091" euler="0 0 15"><freejoint/><geom mass="0.5"/></body>
    <body pos="0 0.006 0.152" euler="0 0 45"><freejoint/><geom mass="0.5"/></body>
    <body pos="-0.004 0 0.213"><freejoint/><geom mass="0.5"/></body>
    <body pos="-0.004 0 0.274"><freejoint/><geom name="top" mass="0.5"/></body>
  </worldbody>
</mujoco>
