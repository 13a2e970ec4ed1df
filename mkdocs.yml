site_name: napari-ultrasound
theme: readthedocs
nav:
  - index.md
  - ulm.md
  - gingiva.md
  - batch.md
  - training.md
  - formats.md
  - saving.md
  - methods.md
  - models.md
  - benchmarks.md
  - reference.md
  - architecture.md
