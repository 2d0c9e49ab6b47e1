# conda-forge's builds of CPython, for `make interop`. The tests need none of their libraries.

PYTHON_VERSIONS := 3.9.23 3.10.22 3.11.17 3.12.15 3.13.16 3.14.8
PYTHONS := $(PYTHON_VERSIONS:%=$(INTEROP)/python-%/bin/python3)

interop-build: $(PYTHONS)
interop: export PYTHONS := $(abspath $(PYTHONS))

# One comes as a shared library too.
$(INTEROP)/python-%/bin/python3:
	$(call conda,$(INTEROP)/python-$*,--no-deps python=$* $(if $(filter 3.12.%,$*),libpython=$*))
