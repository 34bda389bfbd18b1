<mujoco>
  <!-- Each finger is a parallelogram, closed by a connect. One follows the other, and a slide lifts the palm. -->
  <option timestep="0.002" cone="elliptic" impratio="10"/>
  <default>
    <geom type="capsule" size="0.004" mass="0.02" contype="0" conaffinity="0" solref="0.01 1"/>
    <joint axis="0 1 0" damping="0.02" armature="0.001"/>
    <equality solref="0.005 1" solimp="0.95 0.99 0.001"/>
    <default class="solid"><geom type="box" contype="1" conaffinity="1"/></default>
  </default>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1" contype="1" conaffinity="1"/>
    <body name="palm" pos="0 0 0.12">
      <joint name="lift" type="slide" axis="0 0 1" damping="20"/><geom type="box" size="0.07 0.02 0.005" mass="0.3"/>
      <body pos="0.06 0 0">
        <joint name="right"/><geom fromto="0 0 0 0 0 -0.06"/>
        <body name="right_pad" pos="0 0 -0.06"><joint/><geom class="solid" size="0.005 0.012 0.015" pos="-0.02 0 -0.035"/></body>
      </body>
      <body name="right_strut" pos="0.04 0 0"><joint/><geom fromto="0 0 0 0 0 -0.06"/></body>
      <body pos="-0.06 0 0">
        <joint name="left" axis="0 -1 0"/><geom fromto="0 0 0 0 0 -0.06"/>
        <body name="left_pad" pos="0 0 -0.06"><joint/><geom class="solid" size="0.005 0.012 0.015" pos="0.02 0 -0.035"/></body>
      </body>
      <body name="left_strut" pos="-0.04 0 0"><joint/><geom fromto="0 0 0 0 0 -0.06"/></body>
    </body>
    <body name="cube" pos="0.004 0 0.02" euler="0 0 8"><freejoint/><geom class="solid" size="0.02 0.02 0.02" mass="0.1"/></body>
  </worldbody>
  <equality>
    <connect body1="right_strut" body2="right_pad" anchor="0 0 -0.06"/>
    <connect body1="left_strut" body2="left_pad" anchor="0 0 -0.06"/>
    <joint joint1="left" joint2="right"/>
  </equality>
  <actuator><position joint="lift" kp="400" ctrlrange="0 0.1"/><motor joint="right" ctrlrange="-1.2 1.2"/></actuator>
</mujoco>
