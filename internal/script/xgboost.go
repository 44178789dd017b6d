package script

import "github.com/trainyard-ml/trainyard/internal/framework"

func xgboostLayout(j Job) layout {
	j.Agent.Framework = string(j.Framework)
	return layout{kind: framework.XGBoost, roles: j.masterAndWorkers()}
}
