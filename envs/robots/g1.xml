<!-- A 33.3 kg humanoid with the dimensions, inertias, joint ranges and motors of the 29-joint Unitree G1, in 33 spheres
     and capsules. Its parts touch the floor and each other. Between its own parts, only the feet have friction. -->
<mujoco model="g1">
  <compiler angle="radian" inertiafromgeom="false"/>
  <option timestep="0.005" integrator="implicitfast"/>
  <default>
    <joint axis="0 1 0"/>
    <geom type="capsule" condim="1" rgba="0.8 0.82 0.85 1"/>
    <default class="hip"><joint armature="0.010178" actuatorfrcrange="-88 88"/></default>
    <default class="knee"><joint armature="0.025102" actuatorfrcrange="-139 139"/></default>
    <default class="ankle"><joint armature="0.007219" actuatorfrcrange="-50 50"/></default>
    <default class="arm"><joint armature="0.00361" actuatorfrcrange="-25 25"/></default>
    <default class="wrist"><joint armature="0.00425" actuatorfrcrange="-5 5"/></default>
    <default class="foot">
      <geom size="0.01" condim="3" priority="1" friction="0.6" rgba="0.95 0.5 0.12 1"/>
    </default>
    <default class="look">
      <geom contype="0" conaffinity="0" rgba="0.16 0.18 0.22 1"/>
    </default>
  </default>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1" condim="3"/>
    <body name="pelvis" pos="0 0 0.793">
      <site name="imu" pos="0.04525 0 -0.08339"/>
      <freejoint name="root"/>
      <inertial mass="3.813" pos="0 0 -0.0761" quat="1 0 0 0"
        diaginertia="0.01055 0.009309 0.007918"/>
      <geom size="0.07" type="sphere" pos="0 0 -0.08"/>
      <body name="left_hip_pitch_link" pos="0 0.06445 -0.1027">
        <joint name="left_hip_pitch_joint" class="hip" range="-2.5307 2.8798"/>
        <inertial mass="1.35" pos="0.0027 0.0478 -0.0261" quat="0.955 0.294 0.03 0.03"
          diaginertia="0.001815 0.001534 0.001162"/>
        <geom class="look" size="0.045" fromto="0 -0.04 0 0 0.05 -0.02"/>
        <body name="left_hip_roll_link" pos="0 0.052 -0.03046" euler="0 -0.1749 0">
          <joint name="left_hip_roll_joint" class="knee" axis="1 0 0" range="-0.5236 2.9671"/>
          <inertial mass="1.52" pos="0.0298 -0.001 -0.0879" quat="0.978 0 0.206 -0.04"
            diaginertia="0.00255 0.002412 0.001488"/>
          <geom size="0.06" fromto="0.02 0 0 0.02 0 -0.08"/>
          <body name="left_hip_yaw_link" pos="0.025 0 -0.12412">
            <joint name="left_hip_yaw_joint" class="hip" axis="0 0 1" range="-2.7576 2.7576"/>
            <inertial mass="1.702" pos="-0.0577 -0.011 -0.1508" quat="0.601 0.158 0.223 0.751"
              diaginertia="0.007762 0.007176 0.001601"/>
            <geom size="0.055" fromto="0 0 -0.03 -0.06 0 -0.17"/>
            <body name="left_knee_link" pos="-0.07827 0.00215 -0.17734" euler="0 0.1749 0">
              <joint name="left_knee_joint" class="knee" range="-0.0873 2.8798"/>
              <inertial mass="1.932" pos="0.0055 0.004 -0.1207" quat="0.923 -0.033 0.016 0.382"
                diaginertia="0.01138 0.01128 0.001465"/>
              <geom size="0.045" fromto="0.01 0 0 0.01 0 -0.15"/>
              <geom size="0.03" fromto="0.01 0 -0.2 0.01 0 -0.28"/>
              <body name="left_ankle_pitch_link" pos="0 -9e-05 -0.30001">
                <joint name="left_ankle_pitch_joint" class="ankle" range="-0.8727 0.5236"/>
                <inertial mass="0.074" pos="-0.0073 0 0.0111" quat="0.603 0.369 0.369 0.603"
                  diaginertia="1.89e-05 1.408e-05 6.92e-06"/>
                <body name="left_ankle_roll_link" pos="0 0 -0.01756">
                  <site name="left_foot" pos="0.04 0 -0.037"/>
                  <joint name="left_ankle_roll_joint" class="ankle" axis="1 0 0" range="-0.2618 0.2618"/>
                  <inertial mass="0.608" pos="0.0265 0 -0.0164" quat="0 0.728 -0.001 0.685"
                    diaginertia="0.001672 0.001616 0.0002176"/>
                  <geom class="foot" fromto="0.05 -0.026 -0.025 0.1 -0.026 -0.025"/>
                  <geom class="foot" fromto="-0.044 -0.018 -0.025 0.123 -0.018 -0.025"/>
                  <geom class="foot" fromto="-0.052 -0.01 -0.025 0.13 -0.01 -0.025"/>
                  <geom class="foot" fromto="-0.054 0 -0.025 0.132 0 -0.025"/>
                  <geom class="foot" fromto="-0.052 0.01 -0.025 0.13 0.01 -0.025"/>
                  <geom class="foot" fromto="-0.044 0.018 -0.025 0.123 0.018 -0.025"/>
                  <geom class="foot" fromto="0.05 0.026 -0.025 0.1 0.026 -0.025"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="right_hip_pitch_link" pos="0 -0.06445 -0.1027">
        <joint name="right_hip_pitch_joint" class="hip" range="-2.5307 2.8798"/>
        <inertial mass="1.35" pos="0.0027 -0.0478 -0.0261" quat="0.955 -0.294 0.03 -0.03"
          diaginertia="0.001815 0.001534 0.001162"/>
        <geom class="look" size="0.045" fromto="0 0.04 0 0 -0.05 -0.02"/>
        <body name="right_hip_roll_link" pos="0 -0.052 -0.03046" euler="0 -0.1749 0">
          <joint name="right_hip_roll_joint" class="knee" axis="1 0 0" range="-2.9671 0.5236"/>
          <inertial mass="1.52" pos="0.0298 0.001 -0.0879" quat="0.978 0 0.206 0.04"
            diaginertia="0.00255 0.002412 0.001488"/>
          <geom size="0.06" fromto="0.02 0 0 0.02 0 -0.08"/>
          <body name="right_hip_yaw_link" pos="0.025 0 -0.12412">
            <joint name="right_hip_yaw_joint" class="hip" axis="0 0 1" range="-2.7576 2.7576"/>
            <inertial mass="1.702" pos="-0.0577 0.011 -0.1508" quat="0.601 -0.158 0.223 -0.751"
              diaginertia="0.007762 0.007176 0.001601"/>
            <geom size="0.055" fromto="0 0 -0.03 -0.06 0 -0.17"/>
            <body name="right_knee_link" pos="-0.07827 -0.00215 -0.17734" euler="0 0.1749 0">
              <joint name="right_knee_joint" class="knee" range="-0.0873 2.8798"/>
              <inertial mass="1.932" pos="0.0055 -0.004 -0.1207" quat="0.923 0.033 0.016 -0.382"
                diaginertia="0.01138 0.01128 0.001465"/>
              <geom size="0.045" fromto="0.01 0 0 0.01 0 -0.15"/>
              <geom size="0.03" fromto="0.01 0 -0.2 0.01 0 -0.28"/>
              <body name="right_ankle_pitch_link" pos="0 9e-05 -0.30001">
                <joint name="right_ankle_pitch_joint" class="ankle" range="-0.8727 0.5236"/>
                <inertial mass="0.074" pos="-0.0073 0 0.0111" quat="0.603 -0.369 0.369 -0.603"
                  diaginertia="1.89e-05 1.408e-05 6.92e-06"/>
                <body name="right_ankle_roll_link" pos="0 0 -0.01756">
                  <site name="right_foot" pos="0.04 0 -0.037"/>
                  <joint name="right_ankle_roll_joint" class="ankle" axis="1 0 0" range="-0.2618 0.2618"/>
                  <inertial mass="0.608" pos="0.0265 0 -0.0164" quat="0 -0.728 -0.001 -0.685"
                    diaginertia="0.001672 0.001616 0.0002176"/>
                  <geom class="foot" fromto="0.05 -0.026 -0.025 0.1 -0.026 -0.025"/>
                  <geom class="foot" fromto="-0.044 -0.018 -0.025 0.123 -0.018 -0.025"/>
                  <geom class="foot" fromto="-0.052 -0.01 -0.025 0.13 -0.01 -0.025"/>
                  <geom class="foot" fromto="-0.054 0 -0.025 0.132 0 -0.025"/>
                  <geom class="foot" fromto="-0.052 0.01 -0.025 0.13 0.01 -0.025"/>
                  <geom class="foot" fromto="-0.044 0.018 -0.025 0.123 0.018 -0.025"/>
                  <geom class="foot" fromto="0.05 0.026 -0.025 0.1 0.026 -0.025"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="waist_yaw_link" pos="0 0 0">
        <joint name="waist_yaw_joint" class="hip" axis="0 0 1" range="-2.618 2.618"/>
        <inertial mass="0.214" pos="0.0035 0.0002 0.018" quat="0.29 0.591 -0.338 0.673"
          diaginertia="0.0001635 0.0001077 0.0001022"/>
        <body name="waist_roll_link" pos="-0.00396 0 0.044">
          <joint name="waist_roll_joint" class="ankle" axis="1 0 0" range="-0.52 0.52"/>
          <inertial mass="0.086" pos="0 0 0" quat="0.5 0.5 -0.5 0.5"
            diaginertia="8.245e-06 7.079e-06 6.339e-06"/>
          <body name="torso_link" pos="0 0 0">
            <joint name="waist_pitch_joint" class="ankle" range="-0.52 0.52"/>
            <inertial mass="7.818" pos="0.002 0.0003 0.1846" quat="1 0 0.02 0.001"
              diaginertia="0.1218 0.1098 0.02737"/>
            <geom size="0.09" fromto="0.01 0 0.08 0.01 0 0.2"/>
            <geom size="0.06" type="sphere" pos="0 0 0.43"/>
            <geom class="look" size="0.03" fromto="0 0 0.25 0 0 0.38"/>
            <geom class="look" size="0.04" fromto="0 -0.12 0.245 0 0.12 0.245"/>
            <geom class="look" size="0.05" fromto="0 0 -0.06 0 0 0.04"/>
            <body name="left_shoulder_pitch_link" pos="0.00396 0.10022 0.24778" euler="0.2793 0 0">
              <joint name="left_shoulder_pitch_joint" class="arm" range="-3.0892 2.6704"/>
              <inertial mass="0.718" pos="0 0.0359 -0.0116" quat="0.654 0.013 -0.326 0.682"
                diaginertia="0.0004659 0.0004328 0.0004064"/>
              <body name="left_shoulder_roll_link" pos="0 0.038 -0.01383" euler="-0.2793 0 0">
                <joint name="left_shoulder_roll_joint" class="arm" axis="1 0 0" range="-1.5882 2.2515"/>
                <inertial mass="0.643" pos="-0.0002 0.0073 -0.0632" quat="0.701 -0.02 -0.007 0.713"
                  diaginertia="0.0006913 0.000618 0.000389"/>
                <body name="left_shoulder_yaw_link" pos="0 0.00624 -0.1032">
                  <joint name="left_shoulder_yaw_joint" class="arm" axis="0 0 1" range="-2.618 2.618"/>
                  <inertial mass="0.734" pos="0.0108 -0.0029 -0.072" quat="0.717 -0.096 -0.068 0.687"
                    diaginertia="0.001062 0.001032 0.0004007"/>
                  <geom size="0.035" fromto="0 0 -0.08 0 0 0.05"/>
                  <body name="left_elbow_link" pos="0.01578 0 -0.08052">
                    <joint name="left_elbow_joint" class="arm" range="-1.0472 2.0944"/>
                    <inertial mass="0.6" pos="0.065 0.0045 -0.0101" quat="0.542 0.636 0.389 0.388"
                      diaginertia="0.000443 0.0004216 0.0002594"/>
                    <geom size="0.035" fromto="-0.01 0 -0.01 0.08 0 -0.01"/>
                    <body name="left_wrist_roll_link" pos="0.1 0.00189 -0.01">
                      <joint name="left_wrist_roll_joint" class="arm" axis="1 0 0" range="-1.9722 1.9722"/>
                      <inertial mass="0.0854" pos="0.0171 0.0005 0" quat="0.575 0.412 -0.575 0.411"
                        diaginertia="5.482e-05 4.966e-05 3.578e-05"/>
                      <body name="left_wrist_pitch_link" pos="0.038 0 0">
                        <joint name="left_wrist_pitch_joint" class="wrist" range="-1.6144 1.6144"/>
                        <inertial mass="0.484" pos="0.023 -0.0011 -0.0011" quat="0.25 0.661 0.293 0.644"
                          diaginertia="0.0004304 0.0004299 0.0001646"/>
                        <geom size="0.035" fromto="-0.01 0 0 0.06 0 0"/>
                        <body name="left_wrist_yaw_link" pos="0.046 0 0">
                          <joint name="left_wrist_yaw_joint" class="wrist" axis="0 0 1" range="-1.6144 1.6144"/>
                          <inertial mass="0.2546" pos="0.0708 0.0002 0.0016" quat="0.511 0.526 0.468 0.493"
                            diaginertia="0.0006461 0.00056 0.0001476"/>
                          <geom size="0.035" fromto="0.07 0 0 0.15 -0.02 0"/>
                        </body>
                      </body>
                    </body>
                  </body>
                </body>
              </body>
            </body>
            <body name="right_shoulder_pitch_link" pos="0.00396 -0.10022 0.24778" euler="-0.2793 0 0">
              <joint name="right_shoulder_pitch_joint" class="arm" range="-3.0892 2.6704"/>
              <inertial mass="0.718" pos="0 -0.0359 -0.0116" quat="0.654 -0.013 -0.326 -0.682"
                diaginertia="0.0004659 0.0004328 0.0004064"/>
              <body name="right_shoulder_roll_link" pos="0 -0.038 -0.01383" euler="0.2793 0 0">
                <joint name="right_shoulder_roll_joint" class="arm" axis="1 0 0" range="-2.2515 1.5882"/>
                <inertial mass="0.643" pos="-0.0002 -0.0073 -0.0632" quat="0.701 0.02 -0.007 -0.713"
                  diaginertia="0.0006913 0.000618 0.000389"/>
                <body name="right_shoulder_yaw_link" pos="0 -0.00624 -0.1032">
                  <joint name="right_shoulder_yaw_joint" class="arm" axis="0 0 1" range="-2.618 2.618"/>
                  <inertial mass="0.734" pos="0.0108 0.0029 -0.072" quat="0.717 0.096 -0.068 -0.687"
                    diaginertia="0.001062 0.001032 0.0004007"/>
                  <geom size="0.035" fromto="0 0 -0.08 0 0 0.05"/>
                  <body name="right_elbow_link" pos="0.01578 0 -0.08052">
                    <joint name="right_elbow_joint" class="arm" range="-1.0472 2.0944"/>
                    <inertial mass="0.6" pos="0.065 -0.0045 -0.0101" quat="0.542 -0.636 0.389 -0.388"
                      diaginertia="0.000443 0.0004216 0.0002594"/>
                    <geom size="0.035" fromto="-0.01 0 -0.01 0.08 0 -0.01"/>
                    <body name="right_wrist_roll_link" pos="0.1 -0.00189 -0.01">
                      <joint name="right_wrist_roll_joint" class="arm" axis="1 0 0" range="-1.9722 1.9722"/>
                      <inertial mass="0.0854" pos="0.0171 -0.0005 0" quat="0.575 -0.412 -0.575 -0.411"
                        diaginertia="5.482e-05 4.966e-05 3.578e-05"/>
                      <body name="right_wrist_pitch_link" pos="0.038 0 0">
                        <joint name="right_wrist_pitch_joint" class="wrist" range="-1.6144 1.6144"/>
                        <inertial mass="0.484" pos="0.023 0.0011 -0.0011" quat="0.25 -0.661 0.293 -0.644"
                          diaginertia="0.0004304 0.0004299 0.0001646"/>
                        <geom size="0.035" fromto="-0.01 0 0 0.06 0 0"/>
                        <body name="right_wrist_yaw_link" pos="0.046 0 0">
                          <joint name="right_wrist_yaw_joint" class="wrist" axis="0 0 1" range="-1.6144 1.6144"/>
                          <inertial mass="0.2546" pos="0.0708 -0.0002 0.0016" quat="0.511 -0.526 0.468 -0.493"
                            diaginertia="0.0006461 0.00056 0.0001476"/>
                          <geom size="0.035" fromto="0.07 0 0 0.15 0.02 0"/>
                        </body>
                      </body>
                    </body>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <contact>
    <exclude body1="pelvis" body2="left_hip_roll_link"/>
    <exclude body1="left_elbow_link" body2="left_wrist_pitch_link"/>
    <exclude body1="pelvis" body2="right_hip_roll_link"/>
    <exclude body1="right_elbow_link" body2="right_wrist_pitch_link"/>
  </contact>
</mujoco>
