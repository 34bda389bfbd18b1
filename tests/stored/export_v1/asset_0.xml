<mujoco model="go2">
  <compiler angle="radian" inertiafromgeom="false"/>

  <option timestep="0.005" integrator="implicitfast"/>

  <default>
    <joint armature="0.01" axis="0 1 0"/>
    <geom conaffinity="0" friction="0.8" rgba="0.8 0.82 0.85 1"/>
    <default class="thigh">
      <geom size="0.015 0 0" type="capsule"/>
    </default>
    <default class="calf">
      <geom size="0.012 0 0" type="capsule" rgba="0.16 0.18 0.22 1"/>
    </default>
    <default class="foot">
      <geom size="0.022 0 0" rgba="0.95 0.5 0.12 1"/>
    </default>
    <default class="look">
      <geom contype="0" rgba="0.16 0.18 0.22 1"/>
    </default>
  </default>

  <worldbody>
    <geom name="floor" size="0 0 1" type="plane" conaffinity="1"/>
    <body name="base" pos="0 0 0.45">
      <inertial pos="0.021112 0 -0.005366" quat="-0.000543 0.713435 -0.001738 0.700719" mass="6.921" diaginertia="0.107027 0.0980771 0.0244531"/>
      <joint name="root" type="free" armature="0"/>
      <geom size="0.1881 0.04675 0.057" type="box"/>
      <geom size="0.047" pos="0.293 0 -0.06" rgba="0.16 0.18 0.22 1"/>
      <geom class="look" size="0.05 0.0500625" pos="0.23 0 0.0025" quat="0.724547 0 -0.689225 0" type="capsule" rgba="0.8 0.82 0.85 1"/>
      <body name="FL_hip" pos="0.1934 0.0465 0">
        <inertial pos="-0.0054 0.00194 -0.000105" quat="0.497014 0.499245 0.505462 0.498237" mass="0.678" diaginertia="0.00088403 0.000596003 0.000479967"/>
        <joint name="FL_hip_joint" range="-1.0472 1.0472" axis="1 0 0"/>
        <geom class="look" size="0.046 0.045" pos="0 0.065 0" quat="0.707107 0.707107 0 0" type="cylinder"/>
        <body name="FL_thigh" pos="0 0.0955 0">
          <inertial pos="-0.00374 -0.0223 -0.0327" quat="0.829533 0.084764 -0.020063 0.551623" mass="1.152" diaginertia="0.00594973 0.00584149 0.000878787"/>
          <joint name="FL_thigh_joint" range="-1.5708 3.4907"/>
          <geom class="thigh" size="0.015 0.1065" pos="0 0 -0.1065"/>
          <body name="FL_calf" pos="0 0 -0.213">
            <inertial pos="0.006296 -0.000622 -0.141417" quat="0.710672 0.001541 -0.004501 0.703508" mass="0.241352" diaginertia="0.0014901 0.00146356 5.31e-05"/>
            <joint name="FL_calf_joint" range="-2.7227 -0.83776"/>
            <geom class="calf" size="0.012 0.095" pos="0 0 -0.095"/>
            <body name="FL_foot" pos="-0.002 0 -0.213">
              <geom class="foot"/>
            </body>
          </body>
        </body>
      </body>
      <body name="FR_hip" pos="0.1934 -0.0465 0">
        <inertial pos="-0.0054 -0.00194 -0.000105" quat="0.497014 -0.499245 0.505462 -0.498237" mass="0.678" diaginertia="0.00088403 0.000596003 0.000479967"/>
        <joint name="FR_hip_joint" range="-1.0472 1.0472" axis="1 0 0"/>
        <geom class="look" size="0.046 0.045" pos="0 -0.065 0" quat="0.707107 -0.707107 0 0" type="cylinder"/>
        <body name="FR_thigh" pos="0 -0.0955 0">
          <inertial pos="-0.00374 0.0223 -0.0327" quat="0.829533 -0.084764 -0.020063 -0.551623" mass="1.152" diaginertia="0.00594973 0.00584149 0.000878787"/>
          <joint name="FR_thigh_joint" range="-1.5708 3.4907"/>
          <geom class="thigh" size="0.015 0.1065" pos="0 0 -0.1065"/>
          <body name="FR_calf" pos="0 0 -0.213">
            <inertial pos="0.006296 0.000622 -0.141417" quat="0.710672 -0.001541 -0.004501 -0.703508" mass="0.241352" diaginertia="0.0014901 0.00146356 5.31e-05"/>
            <joint name="FR_calf_joint" range="-2.7227 -0.83776"/>
            <geom class="calf" size="0.012 0.095" pos="0 0 -0.095"/>
            <body name="FR_foot" pos="-0.002 0 -0.213">
              <geom class="foot"/>
            </body>
          </body>
        </body>
      </body>
      <body name="RL_hip" pos="-0.1934 0.0465 0">
        <inertial pos="0.0054 0.00194 -0.000105" quat="0.497014 0.499245 -0.505462 -0.498237" mass="0.678" diaginertia="0.00088403 0.000596003 0.000479967"/>
        <joint name="RL_hip_joint" range="-1.0472 1.0472" axis="1 0 0"/>
        <geom class="look" size="0.046 0.045" pos="0 0.065 0" quat="0.707107 0.707107 0 0" type="cylinder"/>
        <body name="RL_thigh" pos="0 0.0955 0">
          <inertial pos="-0.00374 -0.0223 -0.0327" quat="0.829533 0.084764 -0.020063 0.551623" mass="1.152" diaginertia="0.00594973 0.00584149 0.000878787"/>
          <joint name="RL_thigh_joint" range="-0.5236 4.5379"/>
          <geom class="thigh" size="0.015 0.1065" pos="0 0 -0.1065"/>
          <body name="RL_calf" pos="0 0 -0.213">
            <inertial pos="0.006296 -0.000622 -0.141417" quat="0.710672 0.001541 -0.004501 0.703508" mass="0.241352" diaginertia="0.0014901 0.00146356 5.31e-05"/>
            <joint name="RL_calf_joint" range="-2.7227 -0.83776"/>
            <geom class="calf" size="0.012 0.095" pos="0 0 -0.095"/>
            <body name="RL_foot" pos="-0.002 0 -0.213">
              <geom class="foot"/>
            </body>
          </body>
        </body>
      </body>
      <body name="RR_hip" pos="-0.1934 -0.0465 0">
        <inertial pos="0.0054 -0.00194 -0.000105" quat="0.497014 -0.499245 -0.505462 0.498237" mass="0.678" diaginertia="0.00088403 0.000596003 0.000479967"/>
        <joint name="RR_hip_joint" range="-1.0472 1.0472" axis="1 0 0"/>
        <geom class="look" size="0.046 0.045" pos="0 -0.065 0" quat="0.707107 -0.707107 0 0" type="cylinder"/>
        <body name="RR_thigh" pos="0 -0.0955 0">
          <inertial pos="-0.00374 0.0223 -0.0327" quat="0.829533 -0.084764 -0.020063 -0.551623" mass="1.152" diaginertia="0.00594973 0.00584149 0.000878787"/>
          <joint name="RR_thigh_joint" range="-0.5236 4.5379"/>
          <geom class="thigh" size="0.015 0.1065" pos="0 0 -0.1065"/>
          <body name="RR_calf" pos="0 0 -0.213">
            <inertial pos="0.006296 0.000622 -0.141417" quat="0.710672 -0.001541 -0.004501 -0.703508" mass="0.241352" diaginertia="0.0014901 0.00146356 5.31e-05"/>
            <joint name="RR_calf_joint" range="-2.7227 -0.83776"/>
            <geom class="calf" size="0.012 0.095" pos="0 0 -0.095"/>
            <body name="RR_foot" pos="-0.002 0 -0.213">
              <geom class="foot"/>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <general joint="FL_hip_joint" ctrlrange="-23.7 23.7"/>
    <general joint="FL_thigh_joint" ctrlrange="-23.7 23.7"/>
    <general joint="FL_calf_joint" ctrlrange="-45.43 45.43"/>
    <general joint="FR_hip_joint" ctrlrange="-23.7 23.7"/>
    <general joint="FR_thigh_joint" ctrlrange="-23.7 23.7"/>
    <general joint="FR_calf_joint" ctrlrange="-45.43 45.43"/>
    <general joint="RL_hip_joint" ctrlrange="-23.7 23.7"/>
    <general joint="RL_thigh_joint" ctrlrange="-23.7 23.7"/>
    <general joint="RL_calf_joint" ctrlrange="-45.43 45.43"/>
    <general joint="RR_hip_joint" ctrlrange="-23.7 23.7"/>
    <general joint="RR_thigh_joint" ctrlrange="-23.7 23.7"/>
    <general joint="RR_calf_joint" ctrlrange="-45.43 45.43"/>
  </actuator>
</mujoco>
