<mujoco>
  <!-- Two pads on slides hold a cube of 4 cm in the air. -->
  <option timestep="0.005" cone="elliptic" impratio="10"/>
  <default>
    <geom type="box" mass="0.1" friction="1" solref="0.01 1"/>
    <joint type="slide" damping="10"/>
  </default>
  <worldbody>
    <body pos="-0.025 0 1"><joint name="left" axis="1 0 0"/><geom size="0.005 0.015 0.015"/></body>
    <body pos="0.025 0 1"><joint name="right" axis="-1 0 0"/><geom size="0.005 0.015 0.015"/></body>
    <body pos="0 0 1"><freejoint/><geom size="0.02 0.02 0.02"/></body>
  </worldbody>
</mujoco>
