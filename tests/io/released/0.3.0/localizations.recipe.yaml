format: 1
software: napari-ultrasound 0.3.0
stamp: job-5df064240defb46546af
checksum: 47eb6cc8316a7187
row_keys: 1f4dbdb11d 223fdb23f2 109c484b98f 1f0618028a7 1f339c54ec6 2d8ec4daffa 2dc0356eec9
  3c3bac4cb3a 4a9fc5ef8ec 4adaac8aedd 5928da291f5 5969c0b03bb 67b3334ab59 67f9c121309
  763d601e1d3 768a467cb54 851a55b2646 93ab426f01d a23b1691c90 b0b64397aa0 bf1cbabc6a6
  bf5843cc03c cdd1048b43a dc32680ff1d dc72624ba99 eafe005545f f969327d586 f989caad10a
  7f3e43b4cc 815864020a 165e1b53613 1694e95ef44 16eb3700a5e
inputs:
- bubbles.mat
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
    psf_px: &id001
    - 1.39
    - 4.395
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
  psf_px: *id001
