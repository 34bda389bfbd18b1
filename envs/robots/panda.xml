<!-- A 17.45 kg arm with a two-finger gripper: the dimensions, inertias, joint ranges and servos of the Franka Panda, as
     in the MJX variant of MuJoCo Menagerie's model (Apache-2.0). Only the pads and the hand collide, and not with each
     other. The left finger is driven and the right one follows it. -->
<mujoco model="panda">
  <compiler angle="radian" inertiafromgeom="false"/>
  <option timestep="0.005" integrator="implicitfast" cone="elliptic" impratio="10"/>
  <default>
    <joint armature="0.1" range="-2.8973 2.8973"/>
    <position inheritrange="1"/>
    <geom type="capsule" conaffinity="0" rgba="0.93 0.93 0.94 1"/>
    <default class="shoulder"><joint damping="40"/><position kp="1000" kv="20" forcerange="-100 100"/></default>
    <default class="elbow"><joint damping="40"/><position kp="750" kv="4" forcerange="-100 100"/></default>
    <default class="wrist"><joint damping="2"/><position kp="300" kv="2" forcerange="-12 12"/></default>
    <default class="finger">
      <joint type="slide" axis="0 1 0" range="0 0.04" damping="10"/>
      <position kp="350" kv="10" forcerange="-200 200"/>
    </default>
    <default class="pad">
      <geom type="box" size="0.00875 0.0076 0.00825" pos="0 0.00758 0.04525" priority="1" friction="1"
        solref="0.01 1" solimp="0.99 0.995 0.01" rgba="0.16 0.18 0.22 1"/>
    </default>
    <default class="look">
      <geom contype="0"/>
      <default class="dark"><geom rgba="0.16 0.18 0.22 1"/></default>
    </default>
  </default>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1" conaffinity="1"/>
    <body name="link0">
      <inertial mass="0.6298" pos="-0.041 -0.0001 0.05"
        fullinertia="0.00315 0.00388 0.004285 1e-6 0.00015 8e-6"/>
      <geom class="look" type="cylinder" size="0.075" fromto="0 0 0 0 0 0.14"/>
      <body name="link1" pos="0 0 0.333">
        <joint name="joint1" class="shoulder"/>
        <inertial mass="4.9707" pos="0.0039 0.0021 -0.0476"
          fullinertia="0.70337 0.70661 0.009117 -0.000139 0.006772 0.019169"/>
        <geom class="look" size="0.06" fromto="0 0 -0.19 0 0 -0.03"/>
        <body name="link2" quat="1 -1 0 0">
          <joint name="joint2" class="shoulder" range="-1.7628 1.7628"/>
          <inertial mass="0.6469" pos="-0.0031 -0.0287 0.0035"
            fullinertia="0.007962 0.02811 0.025995 -0.003925 0.010254 0.000704"/>
          <geom class="dark" type="cylinder" size="0.056 0.08"/>
          <geom class="look" size="0.056" fromto="0 -0.03 0 0 -0.24 0"/>
          <body name="link3" pos="0 -0.316 0" quat="1 1 0 0">
            <joint name="joint3" class="elbow"/>
            <inertial mass="3.2286" pos="0.0275 0.0393 -0.0665"
              fullinertia="0.037242 0.036155 0.01083 -0.004761 -0.011396 -0.012805"/>
            <geom class="look" size="0.054" fromto="0 0 -0.076 0.0825 0 0"/>
            <body name="link4" pos="0.0825 0 0" quat="1 1 0 0">
              <joint name="joint4" class="elbow" range="-3.0718 -0.0698"/>
              <inertial mass="3.5879" pos="-0.0532 0.1044 0.0275"
                fullinertia="0.025853 0.019552 0.028323 0.007796 -0.001332 0.008641"/>
              <geom class="dark" type="cylinder" size="0.05 0.075"/>
              <geom class="look" size="0.052" fromto="0 0 0 -0.0825 0.09 0"/>
              <body name="link5" pos="-0.0825 0.384 0" quat="1 -1 0 0">
                <joint name="joint5" class="wrist"/>
                <inertial mass="1.2259" pos="-0.012 0.0411 -0.0384"
                  fullinertia="0.035549 0.029474 0.008627 -0.002117 -0.004037 0.000229"/>
                <geom class="look" size="0.044" fromto="0 0 -0.294 0 0.05 -0.02"/>
                <body name="link6" quat="1 1 0 0">
                  <joint name="joint6" class="wrist" range="-0.0175 3.7525"/>
                  <inertial mass="1.6666" pos="0.0601 -0.0141 -0.0105"
                    fullinertia="0.001964 0.004354 0.005433 0.000109 -0.001158 0.000341"/>
                  <geom class="dark" type="cylinder" size="0.046" fromto="0 0 -0.1 0 0 0.04"/>
                  <geom class="look" size="0.04" fromto="0 0 0 0.088 0 0"/>
                  <body name="link7" pos="0.088 0 0" quat="1 1 0 0">
                    <joint name="joint7" class="wrist"/>
                    <inertial mass="0.7355" pos="0.0105 -0.0043 0.0616"
                      fullinertia="0.012516 0.010027 0.004815 -0.000428 -0.001196 -0.000741"/>
                    <geom class="look" type="cylinder" size="0.044" fromto="0 0 -0.045 0 0 0.107"/>
                    <body name="hand" pos="0 0 0.107" quat="0.92388 0 0 -0.38268">
                      <inertial mass="0.73" pos="-0.01 0 0.03" diaginertia="0.001 0.0025 0.0017"/>
                      <geom name="hand" size="0.04" fromto="0 -0.06 0.03 0 0.06 0.03"/>
                      <site name="tcp" pos="0 0 0.1"/>
                      <body name="left_finger" pos="0 0 0.0584">
                        <joint name="left_finger" class="finger"/>
                        <inertial mass="0.015" pos="0 0 0" diaginertia="2.375e-6 2.375e-6 7.5e-7"/>
                        <geom name="left_pad" class="pad"/>
                        <geom class="look" type="box" size="0.009 0.008 0.0185" pos="0 0.012 0.0185"/>
                      </body>
                      <body name="right_finger" pos="0 0 0.0584" quat="0 0 0 1">
                        <joint name="right_finger" class="finger"/>
                        <inertial mass="0.015" pos="0 0 0" diaginertia="2.375e-6 2.375e-6 7.5e-7"/>
                        <geom name="right_pad" class="pad"/>
                        <geom class="look" type="box" size="0.009 0.008 0.0185" pos="0 0.012 0.0185"/>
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
  <equality>
    <joint joint1="right_finger" joint2="left_finger" solref="0.005 1" solimp="0.95 0.99 0.001"/>
  </equality>
  <actuator>
    <position name="joint1" joint="joint1" class="shoulder"/>
    <position name="joint2" joint="joint2" class="shoulder"/>
    <position name="joint3" joint="joint3" class="elbow"/>
    <position name="joint4" joint="joint4" class="elbow"/>
    <position name="joint5" joint="joint5" class="wrist"/>
    <position name="joint6" joint="joint6" class="wrist"/>
    <position name="joint7" joint="joint7" class="wrist"/>
    <position name="left_finger" joint="left_finger" class="finger"/>
  </actuator>
  <keyframe>
    <key name="home" qpos="0 0.3 0 -1.57079 0 2 -0.7853 0.04 0.04" ctrl="0 0.3 0 -1.57079 0 2 -0.7853 0.04"/>
  </keyframe>
</mujoco>
