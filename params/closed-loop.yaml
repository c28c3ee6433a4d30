# The reference planner at the wheel, as reported in docs/methods/closed-loop.md. It takes about 70
# minutes on one core.
clips:
  - rendered: 250

notebooks:
  closed_loop:
    conditions: [noise_10, noise_30, noise_50, noise_70, dark, bright, fog_light, fog_heavy]
  limits:
    requirement: drives_lost < 5%
    pair_calls: 0
