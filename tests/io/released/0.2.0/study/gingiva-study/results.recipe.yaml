format: 1
software: napari-ultrasound 0.2.0
inputs:
- study
steps: []
data: {}
