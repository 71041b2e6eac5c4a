# Each runs the `cordon` on PATH.
- id: cordon-fmt
  name: cordon fmt
  description: Lays out policy files.
  entry: cordon fmt --
  language: system
  files: \.cordon$
- id: cordon-check
  name: cordon check
  description: Reports the errors and lints of policy files.
  entry: cordon check --
  language: system
  files: \.cordon$
  verbose: true # A warning does not fail the hook, and would not be shown.
- id: cordon-test
  name: cordon test
  description: Runs the test blocks of policy files.
  entry: cordon test --
  language: system
  files: \.cordon$
