<!-- A fixed hand, palm up, in 32 boxes: the dimensions, inertias, joint ranges and servos of the right LEAP Hand,
     as in MuJoCo Playground's model (Apache-2.0), which follows MuJoCo Menagerie's (MIT). Its parts touch each other.
     It lies below z = 0 and has no floor. The palm never moves and has no mass. -->
<mujoco model="leap">
  <compiler angle="radian" inertiafromgeom="false"/>
  <option timestep="0.01" integrator="implicitfast" cone="elliptic" impratio="10"/>
  <default>
    <!-- At the default impedance, the joints' dry friction and the tips' contacts let a pinched object creep. -->
    <joint axis="0 0 -1" damping="0.2" armature="0.001494" frictionloss="0.02" solimpfriction="0.999 0.999 0.001"/>
    <position kp="3" inheritrange="1" forcerange="-0.2196 0.2196"/>
    <geom type="box" friction="0.2" solref="0.02 1.5" solimp="0.9 0.99 0.001" rgba="0.16 0.18 0.22 1"/>
    <default class="mcp"><joint range="-0.314 2.23"/><geom size="0.01 0.003 0.017" pos="0 0.018 0.0147"/></default>
    <default class="rot">
      <joint range="-1.047 1.047"/><geom size="0.017 0.013 0.011" pos="0.0075 -0.0002 -0.011"/>
    </default>
    <default class="pip"><joint range="-0.506 1.885"/><geom size="0.008 0.003 0.013" pos="0 -0.02 0.015"/></default>
    <default class="dip"><joint range="-0.366 2.042"/><geom size="0.01 0.003 0.015" pos="0 -0.017 0.015"/></default>
    <default class="phalanx"><geom size="0.017 0.011 0.013" pos="0.0075 -0.035 0.015" rgba="0.8 0.82 0.85 1"/></default>
    <default class="tip">
      <geom size="0.01 0.016 0.012" pos="-0.0013 -0.0336 0.0145" priority="1" friction="0.7"
        solimp="0.99 0.99 0.001" rgba="0.95 0.5 0.12 1"/>
      <site pos="-0.0013 -0.0336 0.0145"/>
    </default>
  </default>
  <worldbody>
    <body name="palm" pos="0.124 -0.0305 -0.06045" quat="0 1 0 -0.175">
      <site name="grasp" pos="-0.043885 -0.0305 -0.08032" quat="0 1 0 -0.175"/>
      <geom size="0.011 0.013 0.017" pos="-0.009 0.008 -0.011"/>
      <geom size="0.011 0.013 0.017" pos="-0.009 -0.037 -0.011"/>
      <geom size="0.011 0.013 0.017" pos="-0.009 -0.082 -0.011"/>
      <geom size="0.01 0.06 0.015" pos="-0.03 -0.035 -0.003"/>
      <geom size="0.012 0.058 0.023" pos="-0.048 -0.033 -0.0115"/>
      <geom size="0.022 0.026 0.023" pos="-0.078 -0.053 -0.0115"/>
      <geom size="0.002 0.018 0.017" pos="-0.098 -0.009 -0.006"/>
      <geom size="0.022 0.028 0.002" pos="-0.078 -0.003 0.01"/>
      <geom size="0.029 0.01 0.023" pos="-0.066 -0.078 -0.0115" euler="-0.297 0 0"/>
      <geom size="0.005 0.06 0.01" pos="-0.032 -0.035 -0.024" euler="0 0.785 0"/>
      <body name="index_mcp" pos="-0.007 0.023 -0.0187" quat="1 1 1 -1" childclass="mcp">
        <joint name="index_mcp"/>
        <inertial mass="0.044" pos="-0.0225 0.0339 0.0164" quat="0.388 0.678 -0.248 0.573"
          diaginertia="17.5e-6 16.15e-6 7.21e-6"/>
        <geom/>
        <body name="index_rot" pos="-0.0122 0.0381 0.0145" quat="1 -1 -1 1" childclass="rot">
          <joint name="index_rot"/>
          <inertial mass="0.032" pos="0.0075 -0.0002 -0.011" quat="0 1 0 1"
            diaginertia="4.89e-6 4.37e-6 3.09e-6"/>
          <geom/>
          <body name="index_pip" pos="0.015 0.0143 -0.013" quat="1 1 -1 1" childclass="pip">
            <joint name="index_pip"/>
            <inertial mass="0.037" pos="0.0054 -0.0291 0.015" quat="0.687 0.687 0.166 0.166"
              diaginertia="8.28e-6 8.16e-6 5.4e-6"/>
            <geom/>
            <geom class="phalanx"/>
            <body name="index_dip" pos="0 -0.0361 0.0002" childclass="dip">
              <joint name="index_dip"/>
              <inertial mass="0.016" pos="-0.0009 -0.027 0.0146" quat="0.703 0.711 -0.021 -0.021"
                diaginertia="3.72e-6 3.02e-6 1.65e-6"/>
              <geom/>
              <geom name="index_tip" class="tip"/>
              <site name="index_tip" class="tip"/>
            </body>
          </body>
        </body>
      </body>
      <body name="middle_mcp" pos="-0.007 -0.0224 -0.0187" quat="1 1 1 -1" childclass="mcp">
        <joint name="middle_mcp"/>
        <inertial mass="0.044" pos="-0.0225 0.0339 0.0164" quat="0.388 0.678 -0.248 0.573"
          diaginertia="17.5e-6 16.15e-6 7.21e-6"/>
        <geom/>
        <body name="middle_rot" pos="-0.0122 0.0381 0.0145" quat="1 -1 -1 1" childclass="rot">
          <joint name="middle_rot"/>
          <inertial mass="0.032" pos="0.0075 -0.0002 -0.011" quat="0 1 0 1"
            diaginertia="4.89e-6 4.37e-6 3.09e-6"/>
          <geom/>
          <body name="middle_pip" pos="0.015 0.0143 -0.013" quat="1 1 -1 1" childclass="pip">
            <joint name="middle_pip"/>
            <inertial mass="0.037" pos="0.0054 -0.0291 0.015" quat="0.687 0.687 0.166 0.166"
              diaginertia="8.28e-6 8.16e-6 5.4e-6"/>
            <geom/>
            <geom class="phalanx"/>
            <body name="middle_dip" pos="0 -0.0361 0.0002" childclass="dip">
              <joint name="middle_dip"/>
              <inertial mass="0.016" pos="-0.0009 -0.027 0.0146" quat="0.703 0.711 -0.021 -0.021"
                diaginertia="3.72e-6 3.02e-6 1.65e-6"/>
              <geom/>
              <geom name="middle_tip" class="tip"/>
              <site name="middle_tip" class="tip"/>
            </body>
          </body>
        </body>
      </body>
      <body name="ring_mcp" pos="-0.007 -0.0678 -0.0187" quat="1 1 1 -1" childclass="mcp">
        <joint name="ring_mcp"/>
        <inertial mass="0.044" pos="-0.0225 0.0339 0.0164" quat="0.388 0.678 -0.248 0.573"
          diaginertia="17.5e-6 16.15e-6 7.21e-6"/>
        <geom/>
        <body name="ring_rot" pos="-0.0122 0.0381 0.0145" quat="1 -1 -1 1" childclass="rot">
          <joint name="ring_rot"/>
          <inertial mass="0.032" pos="0.0075 -0.0002 -0.011" quat="0 1 0 1"
            diaginertia="4.89e-6 4.37e-6 3.09e-6"/>
          <geom/>
          <body name="ring_pip" pos="0.015 0.0143 -0.013" quat="1 1 -1 1" childclass="pip">
            <joint name="ring_pip"/>
            <inertial mass="0.037" pos="0.0054 -0.0291 0.015" quat="0.687 0.687 0.166 0.166"
              diaginertia="8.28e-6 8.16e-6 5.4e-6"/>
            <geom/>
            <geom class="phalanx"/>
            <body name="ring_dip" pos="0 -0.0361 0.0002" childclass="dip">
              <joint name="ring_dip"/>
              <inertial mass="0.016" pos="-0.0009 -0.027 0.0146" quat="0.703 0.711 -0.021 -0.021"
                diaginertia="3.72e-6 3.02e-6 1.65e-6"/>
              <geom/>
              <geom name="ring_tip" class="tip"/>
              <site name="ring_tip" class="tip"/>
            </body>
          </body>
        </body>
      </body>
      <body name="thumb_1" pos="-0.0693 -0.0012 -0.0216" quat="1 0 1 0">
        <joint name="thumb_1" range="-0.349 2.094"/>
        <inertial mass="0.032" pos="0.0075 -0.0002 -0.011" quat="0 1 0 1"
          diaginertia="4.89e-6 4.37e-6 3.09e-6"/>
        <geom size="0.017 0.013 0.011" pos="-0.0075 -0.0002 -0.011"/>
        <body name="thumb_2" pos="0 0.0143 -0.013" quat="1 1 -1 1">
          <joint name="thumb_2" range="-0.349 2.094"/>
          <inertial mass="0.003" pos="0 0 -0.0071" quat="1 1 0 0"
            diaginertia="0.619e-6 0.535e-6 0.215e-6"/>
          <body name="thumb_3" pos="0 0.0145 -0.017" quat="1 -1 0 0">
            <joint name="thumb_3" range="-0.47 2.443"/>
            <inertial mass="0.038" pos="-0.0021 0.0159 -0.0137" quat="0.699 0.697 -0.105 0.121"
              diaginertia="9.87e-6 9.33e-6 4.36e-6"/>
            <geom size="0.01 0.02 0.012" pos="0 0.0105 -0.014"/>
            <body name="thumb_4" pos="0 0.0466 0.0002" quat="0 0 0 1">
              <joint name="thumb_4" range="-1.34 1.88"/>
              <inertial mass="0.049" pos="0.001 -0.0242 -0.0144" quat="0.353 0.311 -0.633 0.615"
                diaginertia="20.86e-6 20.4e-6 4.71e-6"/>
              <geom size="0.01 0.018 0.012" pos="0 -0.0085 -0.015" rgba="0.8 0.82 0.85 1"/>
              <geom name="thumb_tip" class="tip" pos="-0.0013 -0.0456 -0.0145"/>
              <site name="thumb_tip" class="tip" pos="-0.0013 -0.0456 -0.0145"/>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <contact>
    <exclude body1="palm" body2="index_mcp"/>
    <exclude body1="palm" body2="index_rot"/>
    <exclude body1="palm" body2="index_pip"/>
    <exclude body1="palm" body2="middle_mcp"/>
    <exclude body1="palm" body2="middle_rot"/>
    <exclude body1="palm" body2="middle_pip"/>
    <exclude body1="palm" body2="ring_mcp"/>
    <exclude body1="palm" body2="ring_rot"/>
    <exclude body1="palm" body2="ring_pip"/>
    <exclude body1="palm" body2="thumb_1"/>
    <exclude body1="palm" body2="thumb_2"/>
    <exclude body1="palm" body2="thumb_3"/>
    <exclude body1="index_mcp" body2="middle_mcp"/>
    <exclude body1="index_mcp" body2="ring_mcp"/>
    <exclude body1="index_mcp" body2="thumb_1"/>
    <exclude body1="middle_mcp" body2="ring_mcp"/>
    <exclude body1="middle_mcp" body2="thumb_1"/>
    <exclude body1="ring_mcp" body2="thumb_1"/>
  </contact>
  <actuator>
    <position name="index_mcp" joint="index_mcp"/>
    <position name="index_rot" joint="index_rot"/>
    <position name="index_pip" joint="index_pip"/>
    <position name="index_dip" joint="index_dip"/>
    <position name="middle_mcp" joint="middle_mcp"/>
    <position name="middle_rot" joint="middle_rot"/>
    <position name="middle_pip" joint="middle_pip"/>
    <position name="middle_dip" joint="middle_dip"/>
    <position name="ring_mcp" joint="ring_mcp"/>
    <position name="ring_rot" joint="ring_rot"/>
    <position name="ring_pip" joint="ring_pip"/>
    <position name="ring_dip" joint="ring_dip"/>
    <position name="thumb_1" joint="thumb_1"/>
    <position name="thumb_2" joint="thumb_2"/>
    <position name="thumb_3" joint="thumb_3"/>
    <position name="thumb_4" joint="thumb_4"/>
  </actuator>
  <keyframe>
    <key name="home" qpos="0.8 0 0.8 0.8  0.8 0 0.8 0.8  0.8 0 0.8 0.8  0.8 0.8 0.8 0"
      ctrl="0.8 0 0.8 0.8  0.8 0 0.8 0.8  0.8 0 0.8 0.8  0.8 0.8 0.8 0"/>
  </keyframe>
</mujoco>
