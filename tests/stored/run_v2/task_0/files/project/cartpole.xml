<!-- A 1 kg cart on an 8 m rail along x, with a 1 m pole that is upright at angle 0. Nothing collides. -->
<mujoco model="cartpole">
  <option timestep="0.008333333" integrator="implicitfast"/>
  <default>
    <geom type="box" contype="0" conaffinity="0"/>
  </default>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1" contype="1" conaffinity="1"/>
    <body name="slider" pos="0 0 2">
      <geom size="4 0.015 0.015" mass="1" rgba="0.8 0.82 0.85 1"/>
      <body name="cart">
        <joint name="slider_to_cart" type="slide" axis="1 0 0" range="-4 4"/>
        <geom size="0.125 0.1 0.1" mass="1" rgba="0.2 0.45 0.85 1"/>
        <body name="pole" pos="0 -0.12 0">
          <joint name="cart_to_pole" axis="0 1 0"/>
          <geom size="0.03 0.02 0.5" pos="0 0 0.47" mass="0.25" rgba="0.95 0.5 0.12 1"/>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="slider_to_cart" gear="100" ctrlrange="-4 4"/>
  </actuator>
</mujoco>
