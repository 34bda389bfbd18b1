<!-- A ball on four two-link legs, 0.911 kg in all. Its parts touch the floor but not each other. -->
<mujoco model="ant">
  <option timestep="0.008333333" integrator="implicitfast"/>
  <default>
    <joint armature="0.05" damping="0.1"/>
    <geom type="capsule" size="0.08" density="5" conaffinity="0" rgba="0.95 0.5 0.12 1"/>
    <motor gear="15" ctrlrange="-1 1"/>
  </default>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1" contype="1" conaffinity="1"/>
    <body name="torso" pos="0 0 0.75">
      <freejoint name="root"/>
      <geom type="sphere" size="0.25" rgba="0.16 0.18 0.22 1"/>
      <geom fromto="0 0 0 0.2 0.2 0"/>
      <geom fromto="0 0 0 -0.2 0.2 0"/>
      <geom fromto="0 0 0 -0.2 -0.2 0"/>
      <geom fromto="0 0 0 0.2 -0.2 0"/>
      <body name="front_left_leg" pos="0.2 0.2 0">
        <joint name="front_left_leg" axis="0 0 1" range="-40 40"/>
        <geom fromto="0 0 0 0.2 0.2 0"/>
        <body name="front_left_foot" pos="0.2 0.2 0">
          <joint name="front_left_foot" axis="-1 1 0" range="30 100"/>
          <geom fromto="0 0 0 0.4 0.4 0"/>
        </body>
      </body>
      <body name="front_right_leg" pos="-0.2 0.2 0">
        <joint name="front_right_leg" axis="0 0 1" range="-40 40"/>
        <geom fromto="0 0 0 -0.2 0.2 0"/>
        <body name="front_right_foot" pos="-0.2 0.2 0">
          <joint name="front_right_foot" axis="1 1 0" range="-100 -30"/>
          <geom fromto="0 0 0 -0.4 0.4 0"/>
        </body>
      </body>
      <body name="left_back_leg" pos="-0.2 -0.2 0">
        <joint name="left_back_leg" axis="0 0 1" range="-40 40"/>
        <geom fromto="0 0 0 -0.2 -0.2 0"/>
        <body name="left_back_foot" pos="-0.2 -0.2 0">
          <joint name="left_back_foot" axis="-1 1 0" range="-100 -30"/>
          <geom fromto="0 0 0 -0.4 -0.4 0"/>
        </body>
      </body>
      <body name="right_back_leg" pos="0.2 -0.2 0">
        <joint name="right_back_leg" axis="0 0 1" range="-40 40"/>
        <geom fromto="0 0 0 0.2 -0.2 0"/>
        <body name="right_back_foot" pos="0.2 -0.2 0">
          <joint name="right_back_foot" axis="1 1 0" range="30 100"/>
          <geom fromto="0 0 0 0.4 -0.4 0"/>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="front_left_leg"/>
    <motor joint="front_left_foot"/>
    <motor joint="front_right_leg"/>
    <motor joint="front_right_foot"/>
    <motor joint="left_back_leg"/>
    <motor joint="left_back_foot"/>
    <motor joint="right_back_leg"/>
    <motor joint="right_back_foot"/>
  </actuator>
</mujoco>
