<!-- One free joint, one ball and one hinge: 12 coordinates and 10 DOFs. -->
<mujoco>
  <default><geom size="0.1" contype="0" conaffinity="0"/></default>
  <worldbody>
    <body name="handle" pos="40 0 3" quat="0.8 0 0.6 0">
      <freejoint/>
      <geom/>
      <body name="chain" pos="0.3 0 0">
        <joint type="ball"/>
        <geom/>
        <body name="head" pos="0.3 0 0"><joint name="hinge"/><geom/></body>
      </body>
    </body>
  </worldbody>
</mujoco>
