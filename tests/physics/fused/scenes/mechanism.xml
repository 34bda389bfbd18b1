<mujoco>
  <option timestep="0.004" gravity="0.5 -0.3 -9"/>
  <default>
    <joint damping="0.05" armature="0.01" axis="0 1 0"/>
    <geom type="capsule" size="0.03" friction="0.6"/>
  </default>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1" pos="0 0 -0.1" friction="0" solref="0.03 0.9" margin="0.002"/>
    <geom name="boulder" type="sphere" size="0.15" pos="0.45 0.1 -0.1"/>
    <body name="base" pos="0 0 0.1" euler="0 0 20">
      <geom type="sphere" size="0.05" contype="0" conaffinity="0"/>
      <body name="upper">
        <joint name="a" pos="0.02 0 0" ref="10" springref="25" stiffness="2" range="-20 60" margin="0.05"/>
        <joint name="b" axis="0 0 -1" pos="0.02 0 0" frictionloss="0.2" range="-30 30" solreflimit="-800 -40"/>
        <geom fromto="0 0 0 0.2 0 0"/>
        <body name="lower" pos="0.2 0 0">
          <joint name="c" range="-90 90" solimplimit="0.5 0.99 0.05 0.3 3" actuatorfrcrange="-1 1"/>
          <joint name="d" type="slide" axis="1 0 0.2" range="-0.05 0.05" damping="2"/>
          <geom fromto="0 0 0 0.2 0 0"/>
          <body name="left" pos="0.2 0.05 0">
            <joint name="e" axis="0 0 1" range="-60 30"/>
            <geom fromto="0 0 0 0.15 0 0" size="0.02" margin="0.004"/>
            <body name="tip" pos="0.15 0 0">
              <joint name="f" axis="0 0 1" frictionloss="0.02"/>
              <geom type="sphere" pos="0.04 0 0" condim="1" priority="1"/>
            </body>
          </body>
          <body name="right" pos="0.2 -0.05 0">
            <joint name="g" axis="0 0 1" range="-30 60"/>
            <geom fromto="0 0 0 0.2 0 0" size="0.02" solref="-3000 -100"/>
          </body>
        </body>
      </body>
    </body>
    <body name="lift" pos="0.1 -0.6 0">
      <joint name="h" type="slide" axis="0 0 1" range="-0.2 0.03"/>
      <geom fromto="0 0 0 0.2 0 0"/>
    </body>
    <body name="load" pos="0.15 -0.6 0.1">
      <joint name="i" type="slide" axis="0 0 1"/>
      <geom fromto="0 0 0 0.2 0 0"/>
    </body>
  </worldbody>
  <tendon>
    <fixed name="finger" stiffness="1" damping="0.5" springlength="-0.1 0.2" range="-0.15 0.1" margin="0.02">
      <joint joint="e" coef="2"/><joint joint="f" coef="-1"/>
    </fixed>
    <fixed name="grip" stiffness="0.3" damping="0.4" frictionloss="0.05">
      <joint joint="e" coef="-1"/><joint joint="g" coef="1"/><joint joint="f" coef="0.5"/>
    </fixed>
    <fixed name="elbow" stiffness="0.5" range="0 0.3"><joint joint="a" coef="1"/><joint joint="c" coef="0.5"/></fixed>
  </tendon>
  <actuator>
    <motor joint="a" gear="4"/>
    <velocity joint="b" kv="2" ctrlrange="-4 4"/>
    <position joint="c" kp="3" kv="0.4"/>
    <motor joint="h" gear="30"/>
    <position tendon="grip" kp="2" kv="0.1" ctrlrange="-1 2" forcerange="-1.5 1.5"/>
  </actuator>
</mujoco>
