<!-- Independent rotors about z, each with an inertia of 0.25. The first carries a massless tip 1 m out. -->
<mujoco>
  <compiler angle="radian"/>
  <worldbody>
    <body name="base" pos="0 0 1">
      <inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/>
      <body name="a">
        <joint name="a"/>
        <inertial pos="0 0 0" mass="1" diaginertia="0.25 0.25 0.25"/>
        <body name="tip" pos="1 0 0"/>
      </body>
      <body name="b"><joint name="b"/><inertial pos="0 0 0" mass="1" diaginertia="0.25 0.25 0.25"/></body>
      <body name="c"><joint name="c"/><inertial pos="0 0 0" mass="1" diaginertia="0.25 0.25 0.25"/></body>
      <body name="implicit"><joint name="implicit"/><inertial pos="0 0 0" mass="1" diaginertia="0.25 0.25 0.25"/></body>
      <body name="pd"><joint name="pd"/><inertial pos="0 0 0" mass="1" diaginertia="0.25 0.25 0.25"/></body>
      <body name="dc"><joint name="dc"/><inertial pos="0 0 0" mass="1" diaginertia="0.25 0.25 0.25"/></body>
      <body name="table"><joint name="table"/><inertial pos="0 0 0" mass="1" diaginertia="0.25 0.25 0.25"/></body>
      <body name="late"><joint name="late"/><inertial pos="0 0 0" mass="1" diaginertia="0.25 0.25 0.25"/></body>
      <body name="lagged"><joint name="lagged"/><inertial pos="0 0 0" mass="1" diaginertia="0.25 0.25 0.25"/></body>
      <body name="spool"><joint name="spool"/><inertial pos="0 0 0" mass="1" diaginertia="0.25 0.25 0.25"/></body>
    </body>
  </worldbody>
  <tendon>
    <fixed name="spring" stiffness="40"><joint joint="spool" coef="2"/></fixed>
  </tendon>
</mujoco>
