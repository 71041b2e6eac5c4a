marks     pyproject.toml setup.py requirements*.txt Pipfile *.py
policy    std.python
programs  python3 python
others    pip pytest
needs     versions
pass      PYENV_ROOT PYENV_VERSION
keep      ~/.cache/pip
# The requests library, which pip uses, looks for a login before each request.
probes    python* .netrc
ask
  for name in .venv venv; do
    python=$(readlink -f "$PROJECT/$name/bin/python")
    case $python in *[!A-Za-z0-9/._+@\ -]*) ;; */bin/python*) echo "program $python" ;; esac
  done
  # Without a pip of its own, a virtual environment would get the one that comes with Python.
  exec python3 -I -c '
  import glob, os, sys, sysconfig
  sys.path += glob.glob(sysconfig.get_path("stdlib") + "/ensurepip/_bundled/pip-*.whl")
  sys.path += glob.glob("/usr/share/python-wheels/pip-*.whl")
  try:
      from pip._internal.commands import create_command
      from pip._internal.models.index import PyPI
  except ImportError:
      sys.exit()
  options = create_command("install").parse_args([])[0]
  if options.index_url.rstrip("/") == PyPI.simple_url:
      print("registry", PyPI.simple_url, "https://" + PyPI.file_storage_domain)
  else:
      print("mirror", options.index_url)
      print("set PIP_INDEX_URL", options.index_url)
  print("mirror", *options.extra_index_urls)
  print("set PIP_EXTRA_INDEX_URL", *options.extra_index_urls)
  print("set PIP_TRUSTED_HOST", *options.trusted_hosts)'
