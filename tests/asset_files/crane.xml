<mujoco>
  <!-- A hook hangs from a mocap body by a weld. Beside it, a second mocap body carries a ball on a tray. -->
  <worldbody>
    <body name="handle" mocap="true" pos="0 0 1"/>
    <body name="hook" pos="0 0 0.8"><freejoint/><geom size="0.03" mass="0.1"/></body>
    <body name="tray" mocap="true" pos="1 0 0.5"><geom type="box" size="0.2 0.2 0.05"/></body>
    <body name="ball" pos="1 0 0.6"><freejoint/><geom size="0.05" mass="0.1"/></body>
  </worldbody>
  <equality><weld body1="handle" body2="hook"/></equality>
</mujoco>
