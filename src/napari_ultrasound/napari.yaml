name: napari-ultrasound
display_name: Ultrasound
contributions:
  commands:
    - id: napari-ultrasound.panel
      python_name: napari_ultrasound.plugin.panel:Panel
      title: Ultrasound
    - id: napari-ultrasound.calibration
      python_name: napari_ultrasound.plugin.calibration:CalibrationWidget
      title: Calibration
    - id: napari-ultrasound.open_array
      python_name: napari_ultrasound.plugin.ulm.open_array:OpenArrayWidget
      title: Open array
    - id: napari-ultrasound.video
      python_name: napari_ultrasound.plugin.widgets:VideoWidget
      title: Crop and linearise
    - id: napari-ultrasound.compounding
      python_name: napari_ultrasound.plugin.widgets:CompoundingWidget
      title: Compounding
    - id: napari-ultrasound.bmode
      python_name: napari_ultrasound.plugin.widgets:BModeWidget
      title: B-mode
    - id: napari-ultrasound.pulses
      python_name: napari_ultrasound.plugin.widgets:ContrastPulsesWidget
      title: Contrast pulses
    - id: napari-ultrasound.declutter
      python_name: napari_ultrasound.plugin.ulm.declutter:DeclutterWidget
      title: SVD declutter
    - id: napari-ultrasound.projection
      python_name: napari_ultrasound.plugin.widgets:ProjectionWidget
      title: Power Doppler and MIP
    - id: napari-ultrasound.localization
      python_name: napari_ultrasound.plugin.widgets:LocalizationWidget
      title: Localization
    - id: napari-ultrasound.srusnet
      python_name: napari_ultrasound.plugin.widgets:SRUSnetWidget
      title: SRUSnet
    - id: napari-ultrasound.train_srusnet
      python_name: napari_ultrasound.plugin.training:TrainSRUSnetWidget
      title: Train SRUSnet
    - id: napari-ultrasound.evaluation
      python_name: napari_ultrasound.plugin.widgets:EvaluationWidget
      title: Evaluation
    - id: napari-ultrasound.import_table
      python_name: napari_ultrasound.plugin.tables:ImportTableWidget
      title: Import localizations
    - id: napari-ultrasound.motion
      python_name: napari_ultrasound.plugin.widgets:MotionCorrectionWidget
      title: Motion correction
    - id: napari-ultrasound.density
      python_name: napari_ultrasound.plugin.widgets:DensityMapWidget
      title: Density map
    - id: napari-ultrasound.tracking
      python_name: napari_ultrasound.plugin.widgets:TrackingWidget
      title: Tracking
    - id: napari-ultrasound.flow
      python_name: napari_ultrasound.plugin.widgets:FlowMapsWidget
      title: Flow maps
    - id: napari-ultrasound.resolution
      python_name: napari_ultrasound.plugin.widgets:ResolutionWidget
      title: Resolution (FRC)
    - id: napari-ultrasound.saturation
      python_name: napari_ultrasound.plugin.widgets:SaturationWidget
      title: Saturation
    - id: napari-ultrasound.vessel
      python_name: napari_ultrasound.plugin.widgets:VesselProfileWidget
      title: Vessel profile
    - id: napari-ultrasound.region
      python_name: napari_ultrasound.plugin.widgets:RegionWidget
      title: Vessels in a region
    - id: napari-ultrasound.figure
      python_name: napari_ultrasound.plugin.widgets:FigureWidget
      title: Figure
    - id: napari-ultrasound.batch
      python_name: napari_ultrasound.plugin.ulm.batch:BatchWidget
      title: Batch
    - id: napari-ultrasound.runet
      python_name: napari_ultrasound.plugin.gingiva.runet:RUNetWidget
      title: RUNet
    - id: napari-ultrasound.train_runet
      python_name: napari_ultrasound.plugin.training:TrainRUNetWidget
      title: Train RUNet
    - id: napari-ultrasound.quality
      python_name: napari_ultrasound.plugin.widgets:ImageQualityWidget
      title: Image quality
    - id: napari-ultrasound.contrast
      python_name: napari_ultrasound.plugin.widgets:ContrastWidget
      title: Contrast and gCNR
    - id: napari-ultrasound.profile
      python_name: napari_ultrasound.plugin.widgets:LineProfileWidget
      title: Line profile
    - id: napari-ultrasound.test_set
      python_name: napari_ultrasound.plugin.tables:FoldersWidget
      title: Test set
    - id: napari-ultrasound.gingiva
      python_name: napari_ultrasound.plugin.gingiva.outline_widget:GingivaWidget
      title: Gingiva
    - id: napari-ultrasound.iou
      python_name: napari_ultrasound.plugin.gingiva.measuring:IoUWidget
      title: IoU
    - id: napari-ultrasound.thickness
      python_name: napari_ultrasound.plugin.gingiva.measuring:ThicknessWidget
      title: Thickness
    - id: napari-ultrasound.calliper
      python_name: napari_ultrasound.plugin.widgets:CalliperWidget
      title: Calliper and landmarks
    - id: napari-ultrasound.study
      python_name: napari_ultrasound.plugin.gingiva.study:StudyWidget
      title: Gingiva study
    - id: napari-ultrasound.train_gingiva
      python_name: napari_ultrasound.plugin.training:TrainGingivaWidget
      title: Train gingiva proposals
    - id: napari-ultrasound.statistics
      python_name: napari_ultrasound.plugin.tables:StatisticsWidget
      title: Statistics
    - id: napari-ultrasound.power
      python_name: napari_ultrasound.plugin.tables:PowerAnalysisWidget
      title: Power analysis
    - id: napari-ultrasound.save
      python_name: napari_ultrasound.plugin.saving:SaveWidget
      title: Save
    - id: napari-ultrasound.read
      python_name: napari_ultrasound.plugin.bridge.contributions:get_reader
      title: Open ultrasound data
    - id: napari-ultrasound.write_image
      python_name: napari_ultrasound.plugin.bridge.contributions:write_image
      title: Save ultrasound image
    - id: napari-ultrasound.write_labels
      python_name: napari_ultrasound.plugin.bridge.contributions:write_labels
      title: Save ultrasound labels
    - id: napari-ultrasound.write_points
      python_name: napari_ultrasound.plugin.bridge.contributions:write_points
      title: Save ultrasound points
    - id: napari-ultrasound.write_tracks
      python_name: napari_ultrasound.plugin.bridge.contributions:write_tracks
      title: Save ultrasound tracks
    - id: napari-ultrasound.write_shapes
      python_name: napari_ultrasound.plugin.bridge.contributions:write_shapes
      title: Save ultrasound shapes
    - id: napari-ultrasound.sample_bubbles
      python_name: napari_ultrasound.plugin.bridge.contributions:bubbles
      title: Simulate microbubbles in vessels
    - id: napari-ultrasound.sample_four_pulses
      python_name: napari_ultrasound.plugin.bridge.contributions:four_pulses
      title: Simulate four pulses, five angles (channel data)
    - id: napari-ultrasound.sample_curved
      python_name: napari_ultrasound.plugin.bridge.contributions:curved
      title: Simulate four pulses from a curved array (channel data)
    - id: napari-ultrasound.sample_wires
      python_name: napari_ultrasound.plugin.bridge.contributions:wires
      title: Simulate wire targets (channel data)
    - id: napari-ultrasound.sample_tooth
      python_name: napari_ultrasound.plugin.bridge.contributions:tooth
      title: Simulate tooth at 128, 64 and 16 channels
    - id: napari-ultrasound.sample_wire_target
      python_name: napari_ultrasound.plugin.bridge.contributions:wire_target
      title: Simulate wire at 128, 64 and 16 channels
    - id: napari-ultrasound.sample_tooth_channels
      python_name: napari_ultrasound.plugin.bridge.contributions:tooth_channels
      title: Simulate tooth at 16 channels (channel data)
  widgets:
    - command: napari-ultrasound.panel
      display_name: Ultrasound
    - command: napari-ultrasound.calibration
      display_name: Calibration
    - command: napari-ultrasound.open_array
      display_name: Open array
    - command: napari-ultrasound.video
      display_name: Crop and linearise
    - command: napari-ultrasound.compounding
      display_name: Compounding
    - command: napari-ultrasound.bmode
      display_name: B-mode
    - command: napari-ultrasound.pulses
      display_name: Contrast pulses
    - command: napari-ultrasound.declutter
      display_name: SVD declutter
    - command: napari-ultrasound.projection
      display_name: Power Doppler and MIP
    - command: napari-ultrasound.localization
      display_name: Localization
    - command: napari-ultrasound.srusnet
      display_name: SRUSnet
    - command: napari-ultrasound.train_srusnet
      display_name: Train SRUSnet
    - command: napari-ultrasound.evaluation
      display_name: Evaluation
    - command: napari-ultrasound.import_table
      display_name: Import localizations
    - command: napari-ultrasound.motion
      display_name: Motion correction
    - command: napari-ultrasound.density
      display_name: Density map
    - command: napari-ultrasound.tracking
      display_name: Tracking
    - command: napari-ultrasound.flow
      display_name: Flow maps
    - command: napari-ultrasound.resolution
      display_name: Resolution (FRC)
    - command: napari-ultrasound.saturation
      display_name: Saturation
    - command: napari-ultrasound.vessel
      display_name: Vessel profile
    - command: napari-ultrasound.region
      display_name: Vessels in a region
    - command: napari-ultrasound.figure
      display_name: Figure
    - command: napari-ultrasound.batch
      display_name: Batch
    - command: napari-ultrasound.runet
      display_name: RUNet
    - command: napari-ultrasound.train_runet
      display_name: Train RUNet
    - command: napari-ultrasound.quality
      display_name: Image quality
    - command: napari-ultrasound.contrast
      display_name: Contrast and gCNR
    - command: napari-ultrasound.profile
      display_name: Line profile
    - command: napari-ultrasound.test_set
      display_name: Test set
    - command: napari-ultrasound.gingiva
      display_name: Gingiva
    - command: napari-ultrasound.iou
      display_name: IoU
    - command: napari-ultrasound.thickness
      display_name: Thickness
    - command: napari-ultrasound.calliper
      display_name: Calliper and landmarks
    - command: napari-ultrasound.study
      display_name: Gingiva study
    - command: napari-ultrasound.train_gingiva
      display_name: Train gingiva proposals
    - command: napari-ultrasound.statistics
      display_name: Statistics
    - command: napari-ultrasound.power
      display_name: Power analysis
    - command: napari-ultrasound.save
      display_name: Save
  readers:
    - command: napari-ultrasound.read
      accepts_directories: true
      filename_patterns: ["*.mat", "*.npy", "*.h5", "*.hdf5", "*.zarr", "*.tif", "*.tiff", "*.csv", "*.png", "*.jpg", "*.jpeg", "*.bmp", "*.gif", "*.roi", "*.zip", "*.uff", "*.dcm", "*.avi", "*.mp4", "*.mov", "*.mkv", "*.m4v", "*.webm"]
  writers:
    - command: napari-ultrasound.write_image
      display_name: Ultrasound image
      layer_types: [image]
      filename_extensions: [.zarr, .ome.tif, .tif]
    - command: napari-ultrasound.write_labels
      display_name: Ultrasound labels
      layer_types: [labels]
      filename_extensions: [.tif, .png, .zarr, .roi, .zip]
    - command: napari-ultrasound.write_points
      display_name: Ultrasound points
      layer_types: [points]
      filename_extensions: [.csv]
    - command: napari-ultrasound.write_tracks
      display_name: Ultrasound tracks
      layer_types: [tracks]
      filename_extensions: [.csv]
    - command: napari-ultrasound.write_shapes
      display_name: Ultrasound shapes
      layer_types: [shapes]
      filename_extensions: [.csv, .roi, .zip]
  sample_data:
    - command: napari-ultrasound.sample_bubbles
      key: bubbles
      display_name: Microbubbles in vessels
    - command: napari-ultrasound.sample_four_pulses
      key: four-pulses
      display_name: Four pulses, five angles (channel data)
    - command: napari-ultrasound.sample_curved
      key: curved
      display_name: Four pulses from a curved array (channel data)
    - command: napari-ultrasound.sample_wires
      key: wires
      display_name: Wire targets (channel data)
    - command: napari-ultrasound.sample_tooth
      key: tooth
      display_name: Tooth at 128, 64 and 16 channels
    - command: napari-ultrasound.sample_wire_target
      key: wire-target
      display_name: Wire at 128, 64 and 16 channels
    - command: napari-ultrasound.sample_tooth_channels
      key: tooth-channels
      display_name: Tooth at 16 channels (channel data)
