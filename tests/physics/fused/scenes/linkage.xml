<mujoco>
  <!-- Every kind of equality, ball joints, a mocap body, gravity compensation, and a damped free joint. -->
  <option timestep="0.004"/>
  <default>
    <joint damping="0.02" armature="0.005" axis="0 1 0"/>
    <geom type="capsule" size="0.02" contype="0" conaffinity="0"/>
  </default>
  <worldbody>
    <body name="crank" pos="0 0 1" gravcomp="0.7">
      <joint name="crank"/><geom fromto="0 0 0 0.05 0 0.2"/>
      <body name="coupler" pos="0.05 0 0.2"><joint name="knee"/><geom fromto="0 0 0 0.3 0 0.02"/></body>
    </body>
    <body name="rocker" pos="0.3 0 1"><joint name="rocker"/><geom fromto="0 0 0 0.05 0 0.22"/></body>
    <body name="shoulder" pos="1 0 1" euler="10 20 30">
      <joint type="ball" pos="0 0.02 0" stiffness="0.5" frictionloss="0.02"/><geom fromto="0 0 0 0.2 0 0"/>
      <body name="cuff" pos="0.2 0 0" gravcomp="1.5"><geom type="box" size="0.02 0.05 0.03"/></body>
      <body name="wrist" pos="0.25 0 0">
        <joint type="ball"/><geom fromto="0 0 0 0.1 0.05 0"/>
        <body pos="0.1 0.05 0">
          <joint name="a" ref="10"/><geom fromto="0 0 0 0.1 0 0"/>
          <body pos="0.1 0 0"><joint name="b"/><geom fromto="0 0 0 0.1 0 0"/></body>
        </body>
        <body pos="0.1 -0.05 0">
          <joint name="c" type="slide" axis="1 0 0"/><geom fromto="0 0 0 0.1 0 0"/>
          <body pos="0.1 0 0"><joint name="d" axis="0 0 1"/><geom fromto="0 0 0 0.1 0 0"/></body>
        </body>
      </body>
    </body>
    <body name="handle" mocap="true" pos="2 0 1" euler="0 30 0"><geom type="sphere"/></body>
    <body name="tool" pos="2.1 0 1" euler="20 0 0">
      <joint type="free" damping="0.3" armature="0.01"/><geom type="box" size="0.1 0.05 0.03" pos="0.02 0 0"/>
      <body name="jaw" pos="0.1 0 0"><joint name="e"/><geom fromto="0 0 0 0.1 0 0"/></body>
    </body>
    <body name="load" pos="2.3 0.1 1"><freejoint/><geom type="box" size="0.04 0.05 0.06"/></body>
    <body name="lamp" pos="3 0 1">
      <joint type="free" damping="0.1" armature="0.002"/><geom type="box" size="0.04 0.08 0.06" pos="0 0.01 -0.1"/>
    </body>
  </worldbody>
  <tendon>
    <fixed name="first"><joint joint="a" coef="1"/><joint joint="b" coef="0.5"/></fixed>
    <fixed name="second"><joint joint="d" coef="-2"/></fixed>
  </tendon>
  <equality>
    <connect body1="coupler" body2="rocker" anchor="0.3 0 0.02"/>
    <connect body1="lamp" anchor="0.02 0 0.1" solref="0.05 0.7"/>
    <weld body1="handle" body2="tool" solimp="0.8 0.9 0.01"/>
    <weld body1="jaw" body2="load" anchor="0.01 0.02 0" torquescale="0.3" relpose="0.1 0.09 0 1 0.1 0 0"/>
    <connect body1="load" body2="wrist" anchor="0 0 0" active="false"/>
    <joint joint1="c" joint2="a" polycoef="0.01 0.05 0.02 0.01 -0.01"/>
    <joint joint1="e" polycoef="0.2 0 0 0 0" solref="0.1 1"/>
    <tendon tendon1="first" tendon2="second" polycoef="0 1.2 0.1 0 0"/>
  </equality>
  <actuator><motor joint="crank"/><position joint="b" kp="2"/></actuator>
</mujoco>
