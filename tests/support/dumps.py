"""One list of cables, as each of InfiniBand's tools prints it."""

from bench.fat_tree_dump import description, ibnetdiscover, is_switch, ports_by_device

LANE_GBPS = {
    "QDR": "10.0 Gbps",
    "FDR10": "10.0 Gbps (FDR10)",
    "HDR": "53.125 Gbps",
    "NDR": "106.25 Gbps",
    "XDR": "212.5 Gbps",
}


class Fabric:
    def __init__(self, cables):
        self.ports = ports_by_device(cables)
        self.lids = {device: lid for lid, device in enumerate(self.ports, 1)}

    def guid(self, device, port):
        return f"0x{(self.lids[device] << 8) + (0 if is_switch(device) else port):016x}"


def port_list(cables):
    fabric = Fabric(cables)

    def end(device, port):
        kind = "SW" if is_switch(device) else "CA"
        return f"{kind} {fabric.lids[device]:5} {port:2} {fabric.guid(device, port)}"

    lines = ['DR path slid 0; dlid 0; 0 -> new Switch {0000000000000100} portnum 0 lid 0-0 ""']
    for device, cabled in fabric.ports.items():
        for port, far, far_port, rate in cabled:
            names = f"( '{description(device)}' - '{description(far)}' )"
            lines.append(f"{end(device, port)} {rate.replace('x', 'x ')} - {end(far, far_port)} {names}")
        if is_switch(device):
            lines.append(f"{end(device, 99)} 4x SDR{'':36}'{description(device)}'")
    return "\n".join(lines) + "\n"


def iblinkinfo(cables, one_line=False, switches_only=False):
    fabric = Fabric(cables)

    def near(device, port):
        guid = fabric.guid(device, port)
        start = f'{guid} "{description(device):>30}"' if one_line else "" if is_switch(device) else guid
        return f"{start} {fabric.lids[device]:6} {port:4}[  ]"

    lines = []
    for device, cabled in fabric.ports.items():
        if switches_only and not is_switch(device):
            continue
        if not one_line:
            kind = f"Switch: {fabric.guid(device, 0)}" if is_switch(device) else "CA:"
            lines.append(f"{kind} {description(device)}:")
        for port, far, far_port, rate in cabled:
            width, speed = rate.split("x")
            link = f"==( {width}X {LANE_GBPS[speed]:>18} Active/  LinkUp)==>"
            peer = f'{fabric.lids[far]:6} {far_port:4}[  ] "{description(far)}" ( )'
            lines.append(
                f"{near(device, port)} {link}  {fabric.guid(far, far_port) if one_line else ''} {peer}"
            )
        if is_switch(device):
            lines.append(f'{near(device, 99)} ==(                Down/ Polling)==>             [  ] "" ( )')
    return "\n".join(lines) + "\n"


def codes(result):
    return {note["code"] for note in result["notes"]}


FORMATS = {
    "ibnetdiscover": ibnetdiscover,
    "ibnetdiscover -p": port_list,
    "iblinkinfo": iblinkinfo,
    "iblinkinfo -l": lambda cables: iblinkinfo(cables, one_line=True),
}
