package trainyard

// CheckpointVariable names the folder that comes back after a restart. A
// container that sets it itself keeps that folder on a volume of its own.
const CheckpointVariable = "TRAINYARD_CHECKPOINT_DIR"
