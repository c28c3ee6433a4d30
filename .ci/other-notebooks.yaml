# The notebooks that params/demo.yaml leaves out, at their smallest.
notebooks:
  start_here:
    models: [baseline:constant]
  build_questions:
    writer: python:../tests/scripted_writer.py:write
    frame_limit: 4
    languages: [es]
  train_reference_planner: {episodes: 64, epochs: 1, history_epochs: 1, held_out: 10}
  limits:
    clips: [{rendered: 10}]
    conditions: [visibility, low_light]
    pair_calls: 30
  closed_loop:    # With the monitors, which the demo leaves out.
    clips: [{rendered: 10}]
    conditions: [noise_70]
    drive_seconds: 4
    false_alarms: 0.3
  radar: {runs: [../outputs/demo]}
  fairness_gaps: {runs: [../outputs/demo]}
