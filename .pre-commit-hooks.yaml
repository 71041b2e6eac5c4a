# Each runs the `cordon` on PATH, or else this revision's release or a build of it.
- id: cordon-fmt
  name: cordon fmt
  description: Lays out policy files.
  entry: integrations/get-cordon run fmt --
  language: script
  files: \.cordon$
- id: cordon-check
  name: cordon check
  description: Reports the errors and lints of policy files.
  entry: integrations/get-cordon run check --
  language: script
  files: \.cordon$
  verbose: true # A warning does not fail the hook, and would not be shown.
- id: cordon-test
  name: cordon test
  description: Runs the test blocks of policy files.
  entry: integrations/get-cordon run test --
  language: script
  files: \.cordon$
