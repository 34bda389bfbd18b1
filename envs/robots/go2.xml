<!-- A 15.2 kg quadruped with the dimensions, inertias and joint ranges of the Unitree Go2, in simple shapes.
     Its parts touch the floor but not each other. A foot's mass is part of its calf's. -->
<mujoco model="go2">
  <compiler angle="radian" inertiafromgeom="false"/>
  <option timestep="0.005" integrator="implicitfast"/>
  <default>
    <joint axis="0 1 0" armature="0.01"/>
    <geom conaffinity="0" friction="0.8" rgba="0.8 0.82 0.85 1"/>
    <default class="thigh">
      <geom type="capsule" size="0.015" fromto="0 0 0 0 0 -0.213"/>
    </default>
    <default class="calf">
      <geom type="capsule" size="0.012" fromto="0 0 0 0 0 -0.19" rgba="0.16 0.18 0.22 1"/>
    </default>
    <default class="foot">
      <geom type="sphere" size="0.022" rgba="0.95 0.5 0.12 1"/>
    </default>
    <default class="look">
      <geom contype="0" rgba="0.16 0.18 0.22 1"/>
    </default>
  </default>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1" contype="1" conaffinity="1"/>
    <body name="base" pos="0 0 0.45">
      <freejoint name="root"/>
      <inertial mass="6.921" pos="0.021112 0 -0.005366" diaginertia="0.107027 0.0980771 0.0244531"
        quat="-0.000543 0.713435 -0.001738 0.700719"/>
      <geom type="box" size="0.1881 0.04675 0.057"/>
      <geom type="sphere" size="0.047" pos="0.293 0 -0.06" rgba="0.16 0.18 0.22 1"/>
      <geom class="look" type="capsule" size="0.05" fromto="0.18 0 0.005 0.28 0 0" rgba="0.8 0.82 0.85 1"/>
      <body name="FL_hip" pos="0.1934 0.0465 0">
        <joint name="FL_hip_joint" axis="1 0 0" range="-1.0472 1.0472"/>
        <inertial mass="0.678" pos="-0.0054 0.00194 -0.000105" diaginertia="0.00088403 0.000596003 0.000479967"
          quat="0.497014 0.499245 0.505462 0.498237"/>
        <geom class="look" type="cylinder" size="0.046" fromto="0 0.02 0 0 0.11 0"/>
        <body name="FL_thigh" pos="0 0.0955 0">
          <joint name="FL_thigh_joint" range="-1.5708 3.4907"/>
          <inertial mass="1.152" pos="-0.00374 -0.0223 -0.0327" diaginertia="0.00594973 0.00584149 0.000878787"
            quat="0.829533 0.084764 -0.020063 0.551623"/>
          <geom class="thigh"/>
          <body name="FL_calf" pos="0 0 -0.213">
            <joint name="FL_calf_joint" range="-2.7227 -0.83776"/>
            <inertial mass="0.241352" pos="0.006296 -0.000622 -0.141417" diaginertia="0.0014901 0.00146356 0.0000531"
              quat="0.710672 0.001541 -0.004501 0.703508"/>
            <geom class="calf"/>
            <body name="FL_foot" pos="-0.002 0 -0.213">
              <geom class="foot"/>
            </body>
          </body>
        </body>
      </body>
      <body name="FR_hip" pos="0.1934 -0.0465 0">
        <joint name="FR_hip_joint" axis="1 0 0" range="-1.0472 1.0472"/>
        <inertial mass="0.678" pos="-0.0054 -0.00194 -0.000105" diaginertia="0.00088403 0.000596003 0.000479967"
          quat="0.497014 -0.499245 0.505462 -0.498237"/>
        <geom class="look" type="cylinder" size="0.046" fromto="0 -0.02 0 0 -0.11 0"/>
        <body name="FR_thigh" pos="0 -0.0955 0">
          <joint name="FR_thigh_joint" range="-1.5708 3.4907"/>
          <inertial mass="1.152" pos="-0.00374 0.0223 -0.0327" diaginertia="0.00594973 0.00584149 0.000878787"
            quat="0.829533 -0.084764 -0.020063 -0.551623"/>
          <geom class="thigh"/>
          <body name="FR_calf" pos="0 0 -0.213">
            <joint name="FR_calf_joint" range="-2.7227 -0.83776"/>
            <inertial mass="0.241352" pos="0.006296 0.000622 -0.141417" diaginertia="0.0014901 0.00146356 0.0000531"
              quat="0.710672 -0.001541 -0.004501 -0.703508"/>
            <geom class="calf"/>
            <body name="FR_foot" pos="-0.002 0 -0.213">
              <geom class="foot"/>
            </body>
          </body>
        </body>
      </body>
      <body name="RL_hip" pos="-0.1934 0.0465 0">
        <joint name="RL_hip_joint" axis="1 0 0" range="-1.0472 1.0472"/>
        <inertial mass="0.678" pos="0.0054 0.00194 -0.000105" diaginertia="0.00088403 0.000596003 0.000479967"
          quat="0.497014 0.499245 -0.505462 -0.498237"/>
        <geom class="look" type="cylinder" size="0.046" fromto="0 0.02 0 0 0.11 0"/>
        <body name="RL_thigh" pos="0 0.0955 0">
          <joint name="RL_thigh_joint" range="-0.5236 4.5379"/>
          <inertial mass="1.152" pos="-0.00374 -0.0223 -0.0327" diaginertia="0.00594973 0.00584149 0.000878787"
            quat="0.829533 0.084764 -0.020063 0.551623"/>
          <geom class="thigh"/>
          <body name="RL_calf" pos="0 0 -0.213">
            <joint name="RL_calf_joint" range="-2.7227 -0.83776"/>
            <inertial mass="0.241352" pos="0.006296 -0.000622 -0.141417" diaginertia="0.0014901 0.00146356 0.0000531"
              quat="0.710672 0.001541 -0.004501 0.703508"/>
            <geom class="calf"/>
            <body name="RL_foot" pos="-0.002 0 -0.213">
              <geom class="foot"/>
            </body>
          </body>
        </body>
      </body>
      <body name="RR_hip" pos="-0.1934 -0.0465 0">
        <joint name="RR_hip_joint" axis="1 0 0" range="-1.0472 1.0472"/>
        <inertial mass="0.678" pos="0.0054 -0.00194 -0.000105" diaginertia="0.00088403 0.000596003 0.000479967"
          quat="0.497014 -0.499245 -0.505462 0.498237"/>
        <geom class="look" type="cylinder" size="0.046" fromto="0 -0.02 0 0 -0.11 0"/>
        <body name="RR_thigh" pos="0 -0.0955 0">
          <joint name="RR_thigh_joint" range="-0.5236 4.5379"/>
          <inertial mass="1.152" pos="-0.00374 0.0223 -0.0327" diaginertia="0.00594973 0.00584149 0.000878787"
            quat="0.829533 -0.084764 -0.020063 -0.551623"/>
          <geom class="thigh"/>
          <body name="RR_calf" pos="0 0 -0.213">
            <joint name="RR_calf_joint" range="-2.7227 -0.83776"/>
            <inertial mass="0.241352" pos="0.006296 0.000622 -0.141417" diaginertia="0.0014901 0.00146356 0.0000531"
              quat="0.710672 -0.001541 -0.004501 -0.703508"/>
            <geom class="calf"/>
            <body name="RR_foot" pos="-0.002 0 -0.213">
              <geom class="foot"/>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="FL_hip_joint" ctrlrange="-23.7 23.7"/>
    <motor joint="FL_thigh_joint" ctrlrange="-23.7 23.7"/>
    <motor joint="FL_calf_joint" ctrlrange="-45.43 45.43"/>
    <motor joint="FR_hip_joint" ctrlrange="-23.7 23.7"/>
    <motor joint="FR_thigh_joint" ctrlrange="-23.7 23.7"/>
    <motor joint="FR_calf_joint" ctrlrange="-45.43 45.43"/>
    <motor joint="RL_hip_joint" ctrlrange="-23.7 23.7"/>
    <motor joint="RL_thigh_joint" ctrlrange="-23.7 23.7"/>
    <motor joint="RL_calf_joint" ctrlrange="-45.43 45.43"/>
    <motor joint="RR_hip_joint" ctrlrange="-23.7 23.7"/>
    <motor joint="RR_thigh_joint" ctrlrange="-23.7 23.7"/>
    <motor joint="RR_calf_joint" ctrlrange="-45.43 45.43"/>
  </actuator>
</mujoco>
