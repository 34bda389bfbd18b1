<mujoco>
  <!-- Two of each kind of shape tumble together in a trough. They have every condim, and some pairs are explicit. -->
  <option timestep="0.004" gravity="-3 0 -9"/>
  <default><geom friction="0.6 0.01 0.003"/></default>
  <asset>
    <mesh name="rock" vertex="-.1 -.06 -.05  .12 -.07 -.05  .15 .02 -.05  .08 .09 -.05  -.05 .1 -.05  -.13 .03 -.05
                              -.03 -.02 .08  .06 .01 .1  0 .05 .06  0 0 0"/>
  </asset>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1" friction="0 0 0"/>
    <geom name="ramp" type="plane" size="0 0 1" pos="0 -0.15 0" euler="-50 0 0"/>
    <geom name="bank" type="box" size="0.6 0.4 0.1" pos="0 0.35 0.1" euler="50 0 0"/>
    <geom name="post" type="cylinder" size="0.3 0.5" pos="-0.55 0 0.4"/>
    <body pos="-0.12 -0.1 0.15"><freejoint/><geom name="ball" size="0.07" condim="6"/></body>
    <body pos="-0.12 0.1 0.15"><freejoint/><geom type="capsule" size="0.05 0.07" condim="4"/></body>
    <body pos="0.12 -0.1 0.15"><freejoint/><geom name="crate" type="box" size="0.08 0.06 0.05"/></body>
    <body pos="0.12 0.1 0.15"><freejoint/><geom type="cylinder" size="0.07 0.06" condim="6"/></body>
    <body pos="-0.12 -0.1 0.35"><freejoint/><geom name="egg" type="ellipsoid" size="0.1 0.07 0.05"/></body>
    <body pos="-0.12 0.12 0.38"><freejoint/><geom type="mesh" mesh="rock" condim="4"/></body>
    <body pos="0.15 0 0.35" euler="20 30 0">
      <freejoint/>
      <geom type="box" size="0.05 0.07 0.04"/>
      <geom type="sphere" size="0.05" pos="0 0.1 0" condim="1" priority="1"/>
      <geom type="cylinder" size="0.04 0.05" pos="0 -0.1 0"/>
      <geom type="capsule" size="0.03 0.1" pos="-0.08 0 0" euler="90 0 0"/>
    </body>
    <body pos="0 0 0.58">
      <freejoint/>
      <geom type="mesh" mesh="rock"/>
      <geom name="handle" type="capsule" size="0.04 0.08" pos="0 0.14 0" euler="0 90 0"/>
      <geom type="ellipsoid" size="0.09 0.05 0.06" pos="0 -0.12 0"/>
    </body>
  </worldbody>
  <contact>
    <pair geom1="ramp" geom2="crate" condim="6" friction="0.9 0.4 0.02 0.001 0.004" solref="0.03 0.8"/>
    <pair geom1="ball" geom2="egg" condim="1" solimp="0.7 0.9 0.01"/>
    <pair geom1="ball" geom2="crate" condim="4" friction="0.3 1.1 0.02" margin="0.004" solreffriction="0.05 1"/>
  </contact>
</mujoco>
