# Each target does everything from a fresh clone: it finds or installs uv, which makes .venv.
LOCAL_UV := .tools/bin/uv
UV := $(shell uv --version >/dev/null 2>&1 && echo uv || echo $(LOCAL_UV))
RUN := $(UV) run --no-sync

.PHONY: install demo test lint lessons bench wheel

install: $(filter $(LOCAL_UV),$(UV))
	$(UV) sync --quiet

$(LOCAL_UV):
	python3 -m venv .tools
	.tools/bin/pip install --quiet uv

demo: install
	$(RUN) mixcheck demo

test: install
	$(RUN) pytest -n 2 --dist worksteal

lint: install
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy

lessons: install
	$(RUN) python lessons/render.py
	$(RUN) pytest -q lessons/test_pages.py

bench: install
	$(RUN) python -m benchmarks.speed
	$(RUN) python -m benchmarks.study_speed

wheel: install
	.ci/check-wheel $(UV)
