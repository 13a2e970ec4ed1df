format: 1
software: napari-ultrasound 0.2.0
inputs:
- other.csv
steps: []
data:
  grid:
    shape:
    - 128
    - 82
    origin:
    - 8.096230219701404
    - 0.05418478605764657
    step:
    - 0.021239841551937116
    - 0.021239841551937116
    unit: mm
  frames: 20
  acquisition:
    frequency_mhz: 6.25
    sound_speed_m_s: 1540.0
    grid_wavelengths: null
    demodulation_mhz: null
    sampling_mhz: null
    pitch_mm: null
    start_us: 0.0
    angles_deg: null
    first_firing_us: null
  frame_rate_hz: 200.0
  imported:
    z: Z
    x: X
    frame: frame
    block: null
    unit: mm
    count_from: 0
    pixel_z_mm: null
    pixel_x_mm: null
    frame_rate_hz: 200.0
    frequency_mhz: 6.25
