---
- topology: anywhere
  flat: true
- topology: switches
  cluster_default: true
  tree:
    switches:
      - switch: top
        children: leaf[1-2]
      - switch: leaf1
        nodes: gpu[01-04]
      - switch: leaf2
        nodes: gpu[05-08]
- topology: racks
  block:
    block_sizes:
      - 4
    blocks:
      - block: b1
        nodes: gpu[01,03,05,07]
      - block: b2
        nodes: [gpu02, gpu04, gpu06, gpu08]
