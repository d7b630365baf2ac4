// Runs before the first paint, so that a chosen theme never flashes the other.
try {
  document.documentElement.dataset.theme = JSON.parse(localStorage.getItem('flux.theme') ?? '"auto"');
} catch {
  // Without storage the system's theme holds.
}
