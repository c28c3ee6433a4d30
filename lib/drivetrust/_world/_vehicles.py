"""The shapes of vehicles, facing +x around the middle of their footprint."""

from functools import cache, lru_cache

from drivetrust._world._mesh import (
    Direction,
    Face,
    Mesh,
    Placed,
    block,
    darker,
    ellipse,
    lettering,
    mix,
    panel,
    patch,
    prism,
    rectangle,
    rounded,
)
from drivetrust._world._scene import COLOURS, VEHICLE_SIZES, Colour, Vehicle

SHADOW = (52, 53, 58)
_TYRE = (20, 20, 22)
_TRIM = (44, 45, 50)
_GLASS = (38, 54, 70)
_GLINT = (74, 98, 122)
_METAL = (176, 180, 186)
_PLATE_HEIGHT = 0.66
_SIDES: tuple[tuple[Direction, int], ...] = (("+y", 1), ("-y", -1))


def place_vehicle(vehicle: Vehicle) -> list[Placed]:
    """The body and then the plates, apart so that vehicles of one kind share a mesh."""
    length, width, _ = vehicle.size
    meshes = [_vehicle(vehicle.kind, vehicle.colour, vehicle.braking)]
    if vehicle.plate:
        meshes.append(_plate_text(vehicle.plate, length / 2))
    return [Placed(mesh, vehicle.pose, length, width) for mesh in meshes]


@cache
def _vehicle(kind: str, colour: str, braking: bool) -> Mesh:
    length, width, height = VEHICLE_SIZES[kind]
    end, side, paint = length / 2, width / 2, COLOURS[colour]
    # Black paint needs some lift for its shading to show.
    paint = mix(paint, (255, 255, 255), 0.06) if colour == "black" else paint
    shadow = rounded(-end - 0.25, end + 0.25, -side - 0.2, side + 0.2, 0.4)
    radius = 0.33 + 0.09 * (height - 1.4)
    axles = (-0.6 * end, 0.64 * end)
    body = {"car": _car, "suv": _suv, "van": _van, "truck": _truck, "bus": _bus}[kind]
    return Mesh(
        [
            panel("+z", 0, shadow, SHADOW),
            *_treads(axles, side, radius),
            *body(end, side, height, paint),
            *_wheels(axles, side, radius),
            *_ends(end, side, braking),
            *([_high_brake_light(kind, end, height)] if braking else []),
        ]
    )


@lru_cache(maxsize=512)
def _plate_text(text: str, end: float) -> Mesh:
    box = rectangle(-0.35, 0.35, _PLATE_HEIGHT - 0.085, _PLATE_HEIGHT + 0.085)
    ink = (10, 10, 14)
    return Mesh([lettering("-x", -end, box, ink, text), lettering("+x", end, box, ink, text)])


def _car(end: float, side: float, height: float, paint: Colour) -> list[Face]:
    cabin = _cabin((-end + 0.5, -end + 1.25, 0.3, 1.15), 1.02, height, side - 0.08, 0.22, paint)
    return [*_hull(end, side, 1.02, paint), *_mirrors(0.95, side, 1.04, paint), *cabin]


def _suv(end: float, side: float, height: float, paint: Colour) -> list[Face]:
    cabin = _cabin((-end + 0.14, -end + 0.45, 0.5, 1.2), 1.14, height, side - 0.08, 0.13, paint)
    return [*_hull(end, side, 1.14, paint), *_mirrors(1.0, side, 1.18, paint), *cabin]


def _van(end: float, side: float, height: float, paint: Colour) -> list[Face]:
    corners = (-end + 0.1, -end + 0.16, end - 1.5, end - 0.7)
    cabin = _cabin(corners, 1.2, height, side - 0.08, 0.08, paint)
    doors = panel("-x", -end + 0.1, rectangle(-0.04, 0.04, 1.2, height - 0.06), darker(paint, 0.1))
    return [*_hull(end, side, 1.2, paint), *_mirrors(end - 1, side, 1.3, paint), *cabin, doors]


def _truck(end: float, side: float, height: float, paint: Colour) -> list[Face]:
    split, seam = end - 1.9, darker(paint, 0.35)
    cab_profile = [(split, 0.45), (end, 0.45), (end, 1.45), (end - 0.3, 2.55), (split, 2.6)]
    cab = prism([(x, z, side - 0.04) for x, z in cab_profile], paint)
    cargo = block(-end, split - 0.1, 1.1, height, side, paint)
    rear, front_wall = cargo[5], cargo[3]
    faces = [*block(-end, split, 0.45, 1.1, side - 0.1, _TRIM), front_wall, *cab[:-1]]
    faces += _window(cab[4], 0.06, 0.94, 0.12, 0.85)
    faces.append(panel("+x", end, rounded(-0.65, 0.65, 0.95, 1.35, 0.05), _TRIM))
    window = [(split + 0.6, 1.6), (end - 0.2, 1.6), (end - 0.42, 2.35), (split + 0.6, 2.35)]
    faces += [panel(facing, sign * (side - 0.04), window, _GLASS) for facing, sign in _SIDES]
    faces += [face for face in cargo if face is not front_wall]
    faces += [patch(rear, rectangle(at, at + 0.012, 0, 1), seam) for at in (0.03, 0.494, 0.958)]
    faces += [patch(rear, rectangle(at, at + 0.02, 0.03, 0.97), _METAL) for at in (0.36, 0.62)]
    for wall in cargo[:2]:
        faces += [patch(wall, rectangle(i / 6, i / 6 + 0.006, 0, 1), seam) for i in range(1, 6)]
    return faces


def _bus(end: float, side: float, height: float, paint: Colour) -> list[Face]:
    roof = height - 0.18
    faces = [
        *prism(
            [
                (-end, roof, side),
                (end, roof, side),
                (end - 0.3, height, side - 0.2),
                (-end + 0.3, height, side - 0.2),
            ],
            paint,
        ),
        *block(-end, end, 0.36, roof, side, paint),
    ]
    for facing, sign in _SIDES:
        for window in range(7):
            start = -end + 0.35 + window * 1.48
            pane = rounded(start, start + 1.36, 1.5, 2.62, 0.1)
            faces.append(panel(facing, sign * side, pane, _GLASS))
        faces.append(panel(facing, sign * side, rectangle(-end, end, 1.2, 1.32), _METAL))
    ends: tuple[tuple[Direction, float, float], ...] = (("-x", -end, 1.65), ("+x", end, 1.2))
    for facing, x, sill in ends:
        faces += [
            panel(facing, x, rounded(-side + 0.12, side - 0.12, sill, 2.5, 0.14), _GLASS),
            panel(facing, x, rectangle(-side + 0.2, side - 0.2, 2.15, 2.42), _GLINT),
            panel(facing, x, rectangle(-0.8, 0.8, 2.57, 2.85), _TYRE),
            lettering(facing, x, rectangle(-0.75, 0.75, 2.6, 2.82), (255, 176, 40), "12 CENTRE"),
        ]
    vents = [rectangle(-0.6, 0.6, z, z + 0.04) for z in (1.15, 1.25, 1.35, 1.45)]
    return faces + [panel("-x", -end, vent, darker(paint, 0.5)) for vent in vents]


def _hull(end: float, side: float, waist: float, paint: Colour) -> list[Face]:
    """The body below the windows."""
    narrow = side - 0.08
    sill = [(-end + 0.12, 0.26, narrow), (end - 0.12, 0.26, narrow), (end, 0.42, side)]
    belt = [(-end, 0.42, side), (end, 0.42, side), (end, 0.84, side), (-end, waist - 0.08, side)]
    deck = [(end - 0.25, waist - 0.08, narrow), (end - 1.0, waist, narrow)]
    return [
        *prism([*sill, (-end, 0.42, side)], darker(paint, 0.3)),
        *prism(belt, paint),
        *prism([belt[3], belt[2], *deck, (-end + 0.1, waist, narrow)], paint),
    ]


def _cabin(
    corners: tuple[float, float, float, float],
    waist: float,
    roof: float,
    side: float,
    lean: float,
    paint: Colour,
) -> list[Face]:
    """`corners` are the x of the rear window's foot and top, and the windscreen's top and foot."""
    rear_foot, rear_top, front_top, front_foot = corners
    top, eaves = side - lean, roof - 0.06
    profile = [(rear_foot, waist, side), (front_foot, waist, side), (front_top, eaves, top)]
    right, left, _, windscreen, _, rear = prism([*profile, (rear_top, eaves, top)], paint)
    dome = [(front_top - 0.2, roof, top - 0.16), (rear_top + 0.2, roof, top - 0.16)]
    faces = prism([(rear_top, eaves, top), (front_top, eaves, top), *dome], paint)
    faces += [right, left, windscreen, rear]
    faces += _window(windscreen, 0.05, 0.95, 0.08, 0.92) + _window(rear, 0.08, 0.92, 0.1, 0.8)
    for start, stop in ((0.06, 0.48), (0.52, 0.95)):
        faces += [patch(wall, rectangle(start, stop, 0.12, 0.9), _GLASS) for wall in (right, left)]
    return faces


def _window(wall: Face, left: float, right: float, start: float, stop: float) -> list[Face]:
    glint = rectangle(left + 0.14, left + 0.3, start, stop)
    glint[2:, 0] += 0.12
    return [
        patch(wall, rounded(left, right, start, stop, 0.07), _GLASS),
        patch(wall, glint, _GLINT),
    ]


def _mirrors(x: float, side: float, z: float, paint: Colour) -> list[Face]:
    outlines = [ellipse(sign * (side + 0.04), z + 0.05, 0.12, 0.6, 8) for _, sign in _SIDES]
    return [panel("+x", x, outline, darker(paint, 0.15)) for outline in outlines] + [
        panel("-x", x, outline, _TRIM) for outline in outlines
    ]


def _treads(axles: tuple[float, float], side: float, radius: float) -> list[Face]:
    outlines = [rounded(y, y + 0.28, 0, 2 * radius, 0.06) for y in (-side + 0.02, side - 0.3)]
    facings: tuple[Direction, ...] = ("+x", "-x")
    return [
        panel(facing, x, outline, _TYRE)
        for x in axles
        for outline in outlines
        for facing in facings
    ]


def _wheels(axles: tuple[float, float], side: float, radius: float) -> list[Face]:
    return [
        panel(facing, sign * side, ellipse(x, radius, radius * share), colour)
        for facing, sign in _SIDES
        for x in axles
        for share, colour in ((1, _TYRE), (0.6, _METAL), (0.2, _TRIM))
    ]


def _ends(end: float, side: float, braking: bool) -> list[Face]:
    """Bumpers, grille, lamps and blank plates."""
    bumper = rounded(-side + 0.04, side - 0.04, 0.34, 0.5, 0.05)
    plate = rectangle(-0.38, 0.38, _PLATE_HEIGHT - 0.11, _PLATE_HEIGHT + 0.11)
    rim = rectangle(-0.4, 0.4, _PLATE_HEIGHT - 0.125, _PLATE_HEIGHT + 0.125)
    faces = [panel("+x", end, rounded(-0.5, 0.5, 0.52, 0.82, 0.06), _TRIM)]
    for outline, colour in ((bumper, _TRIM), (rim, _TRIM), (plate, (248, 248, 240))):
        faces += [panel("+x", end, outline, colour), panel("-x", -end, outline, colour)]
    for _, sign in _SIDES:
        y = sign * (side - 0.25)
        faces.append(panel("+x", end, rounded(y - 0.2, y + 0.2, 0.64, 0.83, 0.06), _TRIM))
        faces.append(panel("+x", end, ellipse(y, 0.735, 0.17, 0.45, 12), (250, 248, 225)))
        if braking:
            glow = rounded(y - 0.27, y + 0.27, 0.64, 1.0, 0.13)
            faces.append(panel("-x", -end, glow, (255, 36, 24)))
            faces.append(panel("-x", -end, ellipse(y, 0.82, 0.21, 0.6, 12), (255, 160, 120)))
        else:
            lamp = rounded(y - 0.21, y + 0.21, 0.74, 0.92, 0.05)
            faces.append(panel("-x", -end, lamp, (112, 16, 22)))
    return faces


def _high_brake_light(kind: str, end: float, height: float) -> Face:
    x = -end + {"car": 1.2, "suv": 0.45, "van": 0.16}.get(kind, 0)
    return panel("-x", x, rectangle(-0.3, 0.3, height - 0.17, height - 0.07), (255, 70, 50))
