site_name: napari-ultrasound
theme: readthedocs
nav:
  - index.md
  - ulm.md
  - beamforming.md
  - restoration.md
  - gingiva.md
  - batch.md
  - training.md
  - formats.md
  - verasonics.md
  - saving.md
  - methods.md
  - models.md
  - benchmarks.md
  - reference.md
  - architecture.md
