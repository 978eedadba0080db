<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
<object type="Machine" os_index="0" cpuset="0x00000003" nodeset="0x00000003">
<object type="Package" os_index="0" cpuset="0x00000001" nodeset="0x00000001">
<info name="CPUVendor" value="AuthenticAMD"/><info name="CPUFamilyNumber" value="25"/><info name="CPUModelNumber" value="1"/>
<object type="NUMANode" os_index="0" cpuset="0x00000001" nodeset="0x00000001"/>
<object type="PU" os_index="0" cpuset="0x00000001" nodeset="0x00000001"/>
<object type="Bridge" bridge_type="0-1" bridge_pci="0000:[00-04]">
<object type="Bridge" bridge_type="1-1" bridge_pci="0000:[01-04]" pci_busid="0000:00:01.0" pci_type="0604 [10b5:9781] [0000:0000] b0" pci_link_speed="31.507692">
<object type="Bridge" bridge_type="1-1" bridge_pci="0000:[02-04]" pci_busid="0000:01:00.0" pci_type="0604 [10b5:9781] [0000:0000] b0" pci_link_speed="31.507692">
<object type="Bridge" bridge_type="1-1" bridge_pci="0000:[03-03]" pci_busid="0000:02:00.0" pci_type="0604 [10b5:9781] [0000:0000] b0" pci_link_speed="4.000000">
<object type="PCIDev" pci_busid="0000:03:00.0" pci_type="0302 [10de:20b5] [10de:1533] a1" pci_link_speed="4.000000"></object>
</object>
<object type="Bridge" bridge_type="1-1" bridge_pci="0000:[04-04]" pci_busid="0000:02:01.0" pci_type="0604 [10b5:9781] [0000:0000] b0" pci_link_speed="31.507692">
<object type="PCIDev" pci_busid="0000:04:00.0" pci_type="0207 [15b3:101b] [15b3:0007] a1" pci_link_speed="31.507692"><object type="OSDev" name="mlx5_4" osdev_type="3"><info name="Port1State" value="4"/><info name="Port1LID" value="0x7"/></object></object>
</object>
</object>
</object>
</object>
</object>
<object type="Package" os_index="1" cpuset="0x00000002" nodeset="0x00000002">
<info name="CPUVendor" value="AuthenticAMD"/><info name="CPUFamilyNumber" value="25"/><info name="CPUModelNumber" value="1"/>
<object type="NUMANode" os_index="1" cpuset="0x00000002" nodeset="0x00000002"/>
<object type="PU" os_index="1" cpuset="0x00000002" nodeset="0x00000002"/>
<object type="Bridge" bridge_type="0-1" bridge_pci="0000:[80-84]">
<object type="Bridge" bridge_type="1-1" bridge_pci="0000:[81-84]" pci_busid="0000:80:01.0" pci_type="0604 [10b5:9781] [0000:0000] b0" pci_link_speed="31.507692">
<object type="Bridge" bridge_type="1-1" bridge_pci="0000:[82-84]" pci_busid="0000:81:00.0" pci_type="0604 [10b5:9781] [0000:0000] b0" pci_link_speed="15.753846">
<object type="Bridge" bridge_type="1-1" bridge_pci="0000:[83-83]" pci_busid="0000:82:00.0" pci_type="0604 [10b5:9781] [0000:0000] b0" pci_link_speed="4.000000">
<object type="PCIDev" pci_busid="0000:83:00.0" pci_type="0302 [10de:20b5] [10de:1533] a1" pci_link_speed="4.000000"></object>
</object>
<object type="Bridge" bridge_type="1-1" bridge_pci="0000:[84-84]" pci_busid="0000:82:01.0" pci_type="0604 [10b5:9781] [0000:0000] b0" pci_link_speed="31.507692">
<object type="PCIDev" pci_busid="0000:84:00.0" pci_type="0207 [15b3:101b] [15b3:0007] a1" pci_link_speed="31.507692"><object type="OSDev" name="mlx5_5" osdev_type="3"><info name="Port1State" value="1"/><info name="Port1LID" value="0x7"/></object></object>
</object>
</object>
</object>
</object>
</object>
</object>
</topology>
