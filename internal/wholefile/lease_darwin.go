package wholefile

import "os"

func lease(*os.File) bool { return true }
