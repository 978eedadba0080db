from collsim_schedule import Schedule

RANKS = 8
ring = Schedule("all_reduce", ranks=RANKS, chunks=RANKS, name="ring")
for chunk in range(RANKS):
    places = [ring.input((chunk + hop) % RANKS, chunk) for hop in range(2 * RANKS)]
    for hop in range(RANKS - 1):
        ring.reduce(places[hop], places[hop + 1])
    for hop in range(RANKS - 1, 2 * RANKS - 2):
        ring.send(places[hop], places[hop + 1])
print(ring.to_xml())
