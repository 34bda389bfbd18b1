<!-- A six-joint arm with the link lengths, masses and peak torques of the Universal Robots UR10. Links are solid
     cylinders, and nothing collides. The x axis of ee_link points out of the flange. -->
<mujoco model="ur10">
  <option timestep="0.004166667" integrator="implicitfast"/>
  <default>
    <joint axis="0 1 0" range="-360 360"/>
    <geom type="cylinder" contype="0" conaffinity="0" rgba="0.8 0.82 0.85 1"/>
    <default class="housing">
      <geom rgba="0.2 0.45 0.85 1"/>
    </default>
  </default>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1" contype="1" conaffinity="1"/>
    <body name="base_link">
      <geom size="0.075" fromto="0 0 0 0 0 0.038" mass="4" rgba="0.16 0.18 0.22 1"/>
      <body name="shoulder_link" pos="0 0 0.1273">
        <joint name="shoulder_pan_joint" axis="0 0 1"/>
        <geom class="housing" size="0.075 0.089" mass="7.778"/>
        <body name="upper_arm_link" pos="0 0.220941 0" euler="0 90 0">
          <joint name="shoulder_lift_joint"/>
          <geom size="0.056" fromto="0 -0.045 0 0 -0.045 0.612" mass="12.93"/>
          <geom class="housing" size="0.074" fromto="0 -0.2 0 0 0.04 0" mass="0"/>
          <geom class="housing" size="0.062" fromto="0 -0.23 0.612 0 0.03 0.612" mass="0"/>
          <body name="forearm_link" pos="0 -0.1719 0.612">
            <joint name="elbow_joint"/>
            <geom size="0.043" fromto="0 0 0 0 0 0.5723" mass="3.87"/>
            <body name="wrist_1_link" pos="0 0 0.5723" euler="0 90 0">
              <joint name="wrist_1_joint"/>
              <geom class="housing" size="0.046" fromto="0 -0.05 0 0 0.1149 0" mass="1.96"/>
              <body name="wrist_2_link" pos="0 0.1149 0">
                <joint name="wrist_2_joint" axis="0 0 1"/>
                <geom size="0.047" fromto="0 0 -0.055 0 0 0.1157" mass="1.96"/>
                <body name="wrist_3_link" pos="0 0 0.1157">
                  <joint name="wrist_3_joint"/>
                  <geom size="0.045" fromto="0 0.0622 0 0 0.0922 0" mass="0.202" rgba="0.95 0.5 0.12 1"/>
                  <geom class="housing" size="0.046" fromto="0 -0.055 0 0 0.0622 0" mass="0"/>
                  <body name="ee_link" pos="0 0.0922 0" euler="0 0 90"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="shoulder_pan_joint" ctrlrange="-330 330"/>
    <motor joint="shoulder_lift_joint" ctrlrange="-330 330"/>
    <motor joint="elbow_joint" ctrlrange="-150 150"/>
    <motor joint="wrist_1_joint" ctrlrange="-54 54"/>
    <motor joint="wrist_2_joint" ctrlrange="-54 54"/>
    <motor joint="wrist_3_joint" ctrlrange="-54 54"/>
  </actuator>
</mujoco>
