<!-- As cloud providers write them: PCI devices only. It shows the machine of dump.xml, flattened. -->
<system version="1">
  <cpu numaid="-1" arch="x86_64" vendor="GenuineIntel" familyid="6" modelid="173">
    <pci busid="ffff:ff:01.0" class="0x060400" link_speed="16 GT/s" link_width="16">
      <pci busid="0000:9a:00.0" class="0x030200" link_speed="16 GT/s" link_width="16"/>
      <pci busid="0000:12:00.0" class="0x030200" link_speed="16 GT/s" link_width="16"/>
      <pci busid="0000:13:00.0" class="0x020700" link_speed="16 GT/s" link_width="16"/>
      <pci busid="0000:14:00.0" class="0x010802" link_speed="16 GT/s" link_width="4"/>
    </pci>
  </cpu>
</system>
