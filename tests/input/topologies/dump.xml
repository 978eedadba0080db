<system version="1">
  <cpu numaid="1" arch="x86_64" vendor="AuthenticAMD" familyid="175" modelid="1">
    <pci busid="0000:10:00.0" class="0x060400" vendor="0x1000" device="0xc010" subsystem_vendor="0x1000" subsystem_device="0xa096" link_speed="16.0 GT/s PCIe" link_width="16">
      <pci busid="0000:12:00.0" class="0x030200" vendor="0x10de" device="0x20b5" link_speed="16.0 GT/s PCIe" link_width="16">
        <gpu dev="0" sm="80" rank="0" gdr="1">
          <nvlink target="0000:9A:00.0" count="12" tclass="0x030200"/>
        </gpu>
      </pci>
      <pci busid="0000:13:00.0" class="0x020700" vendor="0x15b3" device="0x101b" link_speed="16 GT/s" link_width="8">
        <nic>
          <net name="mlx5_4" dev="0" speed="100000" port="1" latency="0.000000" guid="0x77" maxconn="131072" gdr="1"/>
          <net name="mlx5_5" dev="1" speed="100000" port="2" latency="0.000000" guid="0x77" maxconn="131072" gdr="1"/>
        </nic>
      </pci>
    </pci>
    <nic>
      <net name="docker0" dev="2" speed="-1" port="0" latency="0" guid="0x2" maxconn="65536" gdr="0"/>
    </nic>
  </cpu>
  <cpu numaid="3" arch="x86_64" vendor="AuthenticAMD" familyid="175" modelid="1">
    <pci busid="0000:9a:00.0" class="0x030200" vendor="0x10de" device="0x20b5" link_speed="" link_width="0">
      <gpu dev="3" sm="80" rank="1" gdr="1">
        <nvlink target="0000:12:00.0" count="12" tclass="0x030200"/>
      </gpu>
    </pci>
    <nic>
      <net name="docker0" dev="2" speed="-1" port="0" latency="0" guid="0x2" maxconn="65536" gdr="0"/>
    </nic>
  </cpu>
</system>
