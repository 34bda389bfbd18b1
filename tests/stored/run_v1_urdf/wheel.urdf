<robot name="wheel">
  <link name="world"/>
  <link name="wheel">
    <inertial><mass value="1"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>
  </link>
  <joint name="axle" type="continuous">
    <parent link="world"/><child link="wheel"/><origin xyz="0 0 1"/><axis xyz="0 0 1"/>
    <limit effort="100" velocity="2"/>
  </joint>
</robot>
