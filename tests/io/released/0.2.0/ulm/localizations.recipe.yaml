format: 1
software: napari-ultrasound 0.2.0
inputs:
- block1.zarr
steps:
- stage: declutter
  settings:
    filter: svd
    cutoff: null
    noise_cutoff: null
    rule: knee
    high_pass: 0.05
    block_frames: 1000
    device: auto
  found:
    cutoffs:
    - 2
- stage: localize
  settings:
    method: gaussian
    preset: default
    weights: null
    min_confidence: 0.5
    along_tracks: true
    device: auto
    threshold_db: 11.5
    psf_z_px: null
    psf_x_px: null
  found:
    psf_px:
    - 1.39
    - 4.395
- stage: motion
  settings:
    motion: auto
    min_correlation: 0.5
  found:
    correction: 'none: too little motion'
    largest_mm: 0.00244
    rejected_frames: []
data:
  acquisition:
    frequency_mhz: 6.25
    sound_speed_m_s: 1540.0
    grid_wavelengths:
    - 32.467532467532465
    - -20.29220779220779
    - 0.5
    - 0.5
    demodulation_mhz: null
    sampling_mhz: null
    pitch_mm: null
    start_us: 0.0
    angles_deg: null
    first_firing_us: null
  grid:
    shape:
    - 30
    - 42
    origin:
    - 7.999999999999999
    - -0.07200000000000006
    step:
    - 0.1232
    - 0.1232
    unit: mm
  frame_rate_hz: 200.0
  frames: 20
  psf_px:
  - 1.39
  - 4.395
