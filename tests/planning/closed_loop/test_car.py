import numpy as np
import pytest
from scipy.integrate import solve_ivp

from drivetrust._data import waypoint_times
from drivetrust.planning.closed_loop._car import Car, Path

TIMES = waypoint_times()


def followed(car, waypoints, seconds, times=TIMES):
    path, cars = Path(car, 0, waypoints, times), [car]
    for now in np.arange(round(10 * seconds)) / 10:
        car = cars[-1]
        cars.append(car.moved(path.steering(car), path.acceleration(car, now), 0.1, 0))
    return cars


def test_it_moves_as_the_bicycle_models_equations_say():
    car = Car(0j, 0.3, 5.0, 0.2)
    for _ in range(30):
        car = car.moved(0.2, 1.0, 0.1, 0)

    def rates(_, state):
        yaw, speed = state[2:]
        return speed * np.cos(yaw), speed * np.sin(yaw), speed * np.tan(0.2) / 2.7, 1

    exact = solve_ivp(rates, (0, 3), [0, 0, 0.3, 5], rtol=1e-9).y[:, -1]
    assert [car.place.real, car.place.imag, *car[1:3]] == pytest.approx(exact, abs=0.005)


@pytest.mark.parametrize("times", [TIMES, waypoint_times(6, 2)])
def test_it_keeps_to_an_arc_and_to_its_speed(times):
    arc = 40j - 40j * np.exp(1j * 8 * times / 40)
    cars = followed(Car(0j, 0, 8.0).on_arc(1 / 40), np.c_[arc.real, arc.imag], 2.5, times)
    assert max(abs(abs(car.place - 40j) - 40) for car in cars) < 0.06
    assert cars[-1].speed == pytest.approx(8, abs=0.05)


def test_it_stops_where_the_plan_does():
    held = np.minimum(TIMES, 4)
    last = followed(Car(0j, 0, 10.0), np.c_[10 * held - 1.25 * held**2, 0 * held], 6)[-1]
    assert last.speed < 0.01 and last.place == pytest.approx(20, abs=0.05)


def test_a_plan_that_ends_early_is_no_reason_to_brake():
    last = followed(Car(0j, 0, 10.0), np.array([[1.0, 0]]), 1, np.array([0.1]))[-1]
    assert last.place == pytest.approx(10) and last.speed == pytest.approx(10)


def test_no_plan_takes_it_beyond_what_a_car_can_do():
    rng = np.random.default_rng(0)
    for _ in range(200):
        waypoints = rng.normal(0, 10 ** rng.uniform(-3, 8), (64, 2)).cumsum(axis=0)
        cars = followed(Car(0j, 0, rng.choice([0, rng.uniform(0, 40)])), waypoints, 2)
        speeds, yaws = np.array([(car.speed, car.yaw) for car in cars]).T
        assert speeds.min() >= 0 and -0.701 < np.diff(speeds).min() <= np.diff(speeds).max() < 0.301
        assert np.abs(np.diff(yaws) * 10 * speeds[1:]).max() < 9
