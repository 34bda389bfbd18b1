<mujoco>
  <option timestep="0.004"/>
  <default><geom conaffinity="0" friction="0.7"/></default>
  <asset>
    <mesh name="rock" vertex="-.1 -.06 -.05  .12 -.07 -.05  .15 .02 -.05  .08 .09 -.05  -.05 .1 -.05  -.13 .03 -.05
                              -.03 -.02 .08  .06 .01 .1  0 .05 .06  0 0 0"/>
  </asset>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1" friction="0" conaffinity="1"/>
    <body pos="0 0 0.15" euler="20 30 0"><freejoint/><geom type="box" size="0.1 0.07 0.04" pos="0.03 0 0.02"/></body>
    <body pos="1 0 0.15" euler="70 10 0"><freejoint/><geom type="cylinder" size="0.06 0.1" euler="0 20 0"/></body>
    <body pos="2 0 0.15" euler="10 0 0"><freejoint/><geom type="cylinder" size="0.12 0.02" margin="0.003"/></body>
    <body pos="3 0 0.15" euler="10 20 0"><freejoint/><geom type="mesh" mesh="rock" euler="0 0 40"/></body>
    <body pos="4 0 0.06"><freejoint/><geom type="capsule" size="0.05 0.2" euler="90 0 0" conaffinity="2"/></body>
    <body pos="4 0 0.2"><freejoint/><geom type="capsule" size="0.05 0.2" euler="0 90 0" contype="3"/></body>
    <body pos="5 0 0.5" euler="10 20 30">
      <freejoint/><geom type="box" size="0.2 0.05 0.02" pos="0.1 0 0" contype="0"/>
      <body pos="0 0.2 0.1" euler="0 30 0"><geom type="box" size="0.03 0.1 0.06" contype="0"/></body>
    </body>
  </worldbody>
</mujoco>
