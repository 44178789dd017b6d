// Repeats work while somebody is looking.

/**
 * Calls work now, and again every so many milliseconds after it ends, until the signal aborts or work returns false.
 * A hidden tab waits. Each outcome, an error or null, goes to report. Returns a function that has it run again at once.
 */
export function poll(signal, work, every, report) {
  let timer, running = false, wanted = false, waiting = false;
  async function run() {
    clearTimeout(timer);
    if (signal.aborted) return;
    if (running) {
      wanted = true;
      return;
    }
    running = true;
    waiting = false;
    const began = performance.now();
    let pause = every, outcome;
    try {
      outcome = await work();
      if (!signal.aborted) report(null);
    } catch (error) {
      if (!signal.aborted && error.name !== 'AbortError') report(error);
      pause = Math.max(every, 4000);
    }
    running = false;
    if (wanted) {
      wanted = false;
      run();
    } else if (outcome !== false) {
      // Slow work is asked for less often, so that an open page never keeps a machine busy.
      timer = setTimeout(() => {
        if (document.hidden) waiting = true;
        else run();
      }, Math.max(pause, Math.min(4 * (performance.now() - began), 60000)));
    }
  }
  document.addEventListener('visibilitychange', () => waiting && !document.hidden && run(), { signal });
  run();
  return run;
}

/** Returns a function that calls work once it has not been called for a while. */
export function debounce(work, wait = 200) {
  let timer;
  return (...values) => {
    clearTimeout(timer);
    timer = setTimeout(() => work(...values), wait);
  };
}
