<!-- A hand that slides and turns just above the floor. It starts at the origin, with its fingers along +x and
     0.16 m between their tips. The tendon "grip" is the mean closing angle of the two fingers and has a servo;
     the spring of "coupling" keeps their angles alike. -->
<mujoco model="pusher">
  <compiler angle="radian"/>
  <option timestep="0.005" integrator="implicitfast"/>
  <default>
    <geom type="capsule" size="0.012" friction="0.5" conaffinity="0" rgba="0.2 0.45 0.85 1"/>
    <default class="finger">
      <joint range="-0.6 0.6" armature="0.002" damping="0.05"/>
      <geom fromto="0 0 0 0.1 0 0" mass="0.05" rgba="0.16 0.18 0.22 1"/>
    </default>
  </default>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1" contype="1" conaffinity="1"/>
    <body name="base" pos="0 0 0.025">
      <body name="palm">
        <joint name="slide_x" type="slide" axis="1 0 0" range="-0.6 0.6" damping="2"/>
        <joint name="slide_y" type="slide" axis="0 1 0" range="-0.6 0.6" damping="2"/>
        <joint name="yaw" axis="0 0 1" armature="0.005" damping="0.05"/>
        <geom fromto="0 -0.08 0 0 0.08 0" mass="0.9"/>
        <body name="left_finger" pos="0 0.08 0" childclass="finger">
          <joint name="left_finger" axis="0 0 -1"/>
          <geom/>
        </body>
        <body name="right_finger" pos="0 -0.08 0" childclass="finger">
          <joint name="right_finger" axis="0 0 1"/>
          <geom/>
        </body>
      </body>
    </body>
  </worldbody>
  <tendon>
    <fixed name="grip" stiffness="0.2" damping="0.02">
      <joint joint="left_finger" coef="0.5"/>
      <joint joint="right_finger" coef="0.5"/>
    </fixed>
    <fixed name="coupling" stiffness="3" damping="0.02">
      <joint joint="left_finger" coef="1"/>
      <joint joint="right_finger" coef="-1"/>
    </fixed>
  </tendon>
  <actuator>
    <motor joint="slide_x" gear="20" ctrlrange="-1 1"/>
    <motor joint="slide_y" gear="20" ctrlrange="-1 1"/>
    <motor joint="yaw" gear="2" ctrlrange="-1 1"/>
    <position tendon="grip" kp="6" kv="0.1" ctrlrange="-0.6 0.6"/>
  </actuator>
</mujoco>
