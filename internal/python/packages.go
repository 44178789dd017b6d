package python

import "cmp"

// packageNames holds the well-known modules that are installed under another name.
var packageNames = map[string]string{
	"cv2": "opencv-python-headless", "PIL": "pillow", "sklearn": "scikit-learn", "skimage": "scikit-image", "yaml": "pyyaml", "bs4": "beautifulsoup4",
	"dotenv": "python-dotenv", "dateutil": "python-dateutil", "git": "gitpython", "hydra": "hydra-core", "absl": "absl-py", "attr": "attrs",
	"paddle": "paddlepaddle", "faiss": "faiss-cpu", "tf_keras": "tf-keras", "pkg_resources": "setuptools",
}

// PackageOf names the package that most likely provides a top-level module.
func PackageOf(module string) string { return cmp.Or(packageNames[module], module) }
