<!-- Every kind of scalar joint: offset, tilted, with a reference, four on one body, and two about different points. -->
<mujoco>
  <compiler angle="radian"/>
  <default>
    <geom size="0.05" contype="0" conaffinity="0"/>
    <joint armature="0.01"/>
  </default>
  <worldbody>
    <body name="trunk" pos="0 0 3" quat="0.70710678 0 0 0.70710678">
      <freejoint/>
      <inertial pos="0.1 -0.03 0.05" quat="0.9 0.1 0.3 0.2" mass="3" diaginertia="0.05 0.07 0.09"/>
      <geom/>
      <body name="thigh" pos="0.2 0.1 0" quat="0.8 0.2 -0.1 0.3">
        <joint name="hip" pos="0.02 0 0.05" axis="0 1 0.3" ref="0.2" range="-1.8 2.2"/>
        <geom type="capsule" fromto="0 0 0 0.1 0 -0.2"/>
        <body name="shin" pos="0.1 0 -0.2">
          <joint name="piston" type="slide" axis="0.2 0 -1" range="-1 3"/>
          <geom pos="0 0.05 -0.1"/>
          <body name="foot" pos="0.05 0 -0.2" quat="0.9 0 0.4 0">
            <geom type="box" size="0.08 0.04 0.02" pos="0.03 0 0"/>
          </body>
        </body>
      </body>
      <body name="head" pos="0 0 0.3" quat="0.9 -0.2 0.1 0.1">
        <joint name="neck_lift" type="slide" axis="0 0.1 1"/>
        <joint name="neck_yaw" pos="0 0.02 -0.1" axis="0 0 1"/>
        <joint name="neck_pitch" pos="0 0.02 -0.1" axis="0 1 0"/>
        <joint name="neck_roll" pos="0 0.02 -0.1" axis="1 0 0"/>
        <geom type="box" size="0.06 0.05 0.04" pos="0.03 0 0.02"/>
      </body>
      <body name="tail" pos="-0.2 0 0">
        <joint name="tail_wag" pos="0.05 0 0" axis="0 0 1"/>
        <joint name="tail_lift" pos="-0.05 0 0.02" axis="0 1 0"/>
        <geom type="capsule" fromto="0 0 0 -0.2 0.05 0"/>
      </body>
    </body>
  </worldbody>
  <tendon>
    <fixed name="cord" stiffness="2" damping="0.1">
      <joint joint="hip" coef="0.8"/>
      <joint joint="piston" coef="2"/>
    </fixed>
    <fixed name="strap" stiffness="1">
      <joint joint="tail_wag" coef="1"/>
      <joint joint="tail_lift" coef="-0.5"/>
    </fixed>
  </tendon>
  <actuator>
    <position tendon="cord" kp="1"/>
    <position tendon="strap" kp="2"/>
  </actuator>
</mujoco>
