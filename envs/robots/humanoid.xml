<!-- A 40.8 kg figure with 21 sprung hinges. Its parts touch each other without friction, and the floor with it. -->
<mujoco model="humanoid">
  <option timestep="0.004166667" integrator="implicitfast"/>
  <default>
    <joint armature="0.01" stiffness="10" damping="5" solimplimit="0 0.99 0.01"/>
    <geom type="capsule" condim="1" solref="0.015 1" solimp="0.9 0.99 0.003" rgba="0.2 0.45 0.85 1"/>
    <motor ctrlrange="-1 1"/>
    <default class="light">
      <joint stiffness="2" damping="1"/>
    </default>
  </default>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1" contype="1" conaffinity="1" condim="3"/>
    <body name="torso" pos="0 0 1.34">
      <freejoint name="root"/>
      <geom type="sphere" size="0.09" pos="0 0 0.19" rgba="0.8 0.82 0.85 1"/>
      <geom size="0.07" fromto="0 -0.07 0 0 0.07 0"/>
      <geom size="0.06" fromto="-0.01 -0.06 -0.12 -0.01 0.06 -0.12"/>
      <body name="lower_waist" pos="-0.01 0 -0.26">
        <joint name="abdomen_z" pos="0 0 0.065" axis="0 0 1" range="-45 45" stiffness="20"/>
        <joint name="abdomen_y" pos="0 0 0.065" axis="0 1 0" range="-75 30" stiffness="20"/>
        <geom size="0.06" fromto="0 -0.06 0 0 0.06 0"/>
        <body name="pelvis" pos="0 0 -0.165">
          <joint name="abdomen_x" pos="0 0 0.1" axis="1 0 0" range="-35 35"/>
          <geom size="0.09" fromto="-0.02 -0.07 0 -0.02 0.07 0"/>
          <body name="right_thigh" pos="0 -0.1 -0.04">
            <joint name="right_hip_x" axis="1 0 0" range="-25 5"/>
            <joint name="right_hip_z" axis="0 0 1" range="-60 35"/>
            <joint name="right_hip_y" axis="0 1 0" range="-80 20" stiffness="20"/>
            <geom size="0.06" fromto="0 0 0 0 0.01 -0.34"/>
            <body name="right_shin" pos="0 0.01 -0.403">
              <joint name="right_knee" pos="0 0 0.02" axis="0 -1 0" range="-160 2" stiffness="5" damping="0.1"/>
              <geom size="0.049" fromto="0 0 0 0 0 -0.3" rgba="0.8 0.82 0.85 1"/>
              <body name="right_foot" pos="0 0 -0.39">
                <joint name="right_ankle_y" class="light" pos="0 0 0.08" axis="0 1 0" range="-50 50"/>
                <joint name="right_ankle_x" class="light" pos="0 0 0.08" axis="1 0 0.5" range="-50 50"/>
                <geom size="0.027" fromto="-0.07 -0.02 0 0.14 -0.04 0" rgba="0.16 0.18 0.22 1"/>
                <geom size="0.027" fromto="-0.07 0 0 0.14 0.02 0" rgba="0.16 0.18 0.22 1"/>
              </body>
            </body>
          </body>
          <body name="left_thigh" pos="0 0.1 -0.04">
            <joint name="left_hip_x" axis="-1 0 0" range="-25 5"/>
            <joint name="left_hip_z" axis="0 0 -1" range="-60 35"/>
            <joint name="left_hip_y" axis="0 1 0" range="-80 20" stiffness="20"/>
            <geom size="0.06" fromto="0 0 0 0 -0.01 -0.34"/>
            <body name="left_shin" pos="0 -0.01 -0.403">
              <joint name="left_knee" pos="0 0 0.02" axis="0 -1 0" range="-160 2" stiffness="5" damping="0.1"/>
              <geom size="0.049" fromto="0 0 0 0 0 -0.3" rgba="0.8 0.82 0.85 1"/>
              <body name="left_foot" pos="0 0 -0.39">
                <joint name="left_ankle_y" class="light" pos="0 0 0.08" axis="0 1 0" range="-50 50"/>
                <joint name="left_ankle_x" class="light" pos="0 0 0.08" axis="1 0 0.5" range="-50 50"/>
                <geom size="0.027" fromto="-0.07 0.02 0 0.14 0.04 0" rgba="0.16 0.18 0.22 1"/>
                <geom size="0.027" fromto="-0.07 0 0 0.14 -0.02 0" rgba="0.16 0.18 0.22 1"/>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="right_upper_arm" pos="0 -0.17 0.06">
        <joint name="right_shoulder1" axis="2 1 1" range="-60 60"/>
        <joint name="right_shoulder2" axis="0 -1 1" range="-60 60"/>
        <geom size="0.04" fromto="0 0 0 0.16 -0.16 -0.16"/>
        <body name="right_lower_arm" pos="0.18 -0.18 -0.18">
          <joint name="right_elbow" class="light" axis="0 -1 1" range="-90 50"/>
          <geom size="0.031" fromto="0.01 0.01 0.01 0.17 0.17 0.17" rgba="0.8 0.82 0.85 1"/>
          <geom type="sphere" size="0.04" pos="0.18 0.18 0.18" rgba="0.16 0.18 0.22 1"/>
        </body>
      </body>
      <body name="left_upper_arm" pos="0 0.17 0.06">
        <joint name="left_shoulder1" axis="-2 1 -1" range="-60 60"/>
        <joint name="left_shoulder2" axis="0 -1 -1" range="-60 60"/>
        <geom size="0.04" fromto="0 0 0 0.16 0.16 -0.16"/>
        <body name="left_lower_arm" pos="0.18 0.18 -0.18">
          <joint name="left_elbow" class="light" axis="0 -1 -1" range="-90 50"/>
          <geom size="0.031" fromto="0.01 -0.01 0.01 0.17 -0.17 0.17" rgba="0.8 0.82 0.85 1"/>
          <geom type="sphere" size="0.04" pos="0.18 -0.18 0.18" rgba="0.16 0.18 0.22 1"/>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="abdomen_z" gear="67.5"/>
    <motor joint="abdomen_y" gear="67.5"/>
    <motor joint="abdomen_x" gear="67.5"/>
    <motor joint="right_hip_x" gear="45"/>
    <motor joint="right_hip_z" gear="45"/>
    <motor joint="right_hip_y" gear="135"/>
    <motor joint="right_knee" gear="90"/>
    <motor joint="right_ankle_y" gear="22.5"/>
    <motor joint="right_ankle_x" gear="22.5"/>
    <motor joint="left_hip_x" gear="45"/>
    <motor joint="left_hip_z" gear="45"/>
    <motor joint="left_hip_y" gear="135"/>
    <motor joint="left_knee" gear="90"/>
    <motor joint="left_ankle_y" gear="22.5"/>
    <motor joint="left_ankle_x" gear="22.5"/>
    <motor joint="right_shoulder1" gear="67.5"/>
    <motor joint="right_shoulder2" gear="67.5"/>
    <motor joint="right_elbow" gear="45"/>
    <motor joint="left_shoulder1" gear="67.5"/>
    <motor joint="left_shoulder2" gear="67.5"/>
    <motor joint="left_elbow" gear="45"/>
  </actuator>
</mujoco>
