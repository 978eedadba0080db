// NVML for a made-up machine. Each answer is a file below $HWLOC_FSROOT/nvml, and one that is absent is not
// supported. tests/support/machines.py writes them.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kSuccess = 0, kNotSupported = 3, kDriverNotLoaded = 9, kGpuIsLost = 15 };

struct PciInfo {
  char short_bus_id[16];
  unsigned domain, bus, device, ids, subsystem;
  char bus_id[32];
};

static int text_of(const void* gpu, const char* name, int link, char* text, unsigned size) {
  char path[4096];
  snprintf(path, sizeof(path), "%s/nvml/%d/%s%d", getenv("HWLOC_FSROOT"), (int)(intptr_t)gpu, name, link);
  FILE* file = fopen(path, "r");
  if (file == NULL) return kNotSupported;
  text[fread(text, 1, size - 1, file)] = 0;
  fclose(file);
  return kSuccess;
}

static int number_of(const void* gpu, const char* name, int link, int* number) {
  char text[32];
  const int status = text_of(gpu, name, link, text, sizeof(text));
  if (status == kSuccess) *number = atoi(text);
  return status;
}

static int pci_of(const void* gpu, const char* name, int link, struct PciInfo* pci) {
  const int status = text_of(gpu, name, link, pci->bus_id, sizeof(pci->bus_id));
  memcpy(pci->short_bus_id, pci->bus_id, sizeof(pci->short_bus_id) - 1);
  sscanf(pci->bus_id, "%x:%x:%x.0 %x", &pci->domain, &pci->bus, &pci->device, &pci->ids);
  return status;
}

// The driver's own answers are those of GPU 0, and the handle of the GPU with index N is N + 1.
int nvmlDeviceGetCount_v2(int* count) { return number_of(NULL, "count", 0, count); }
int nvmlInit_v2(void) { return nvmlDeviceGetCount_v2(&(int){0}) == kSuccess ? kSuccess : kDriverNotLoaded; }
int nvmlShutdown(void) { return kSuccess; }
const char* nvmlErrorString(int status) {
  return status == kDriverNotLoaded ? "Driver Not Loaded" : "Unknown Error";
}
int nvmlSystemGetDriverVersion(char* text, unsigned size) { return text_of(NULL, "driver", 0, text, size); }

int nvmlDeviceGetHandleByIndex_v2(int index, void** gpu) {
  *gpu = (void*)(intptr_t)(index + 1);
  return number_of(*gpu, "sm", 0, &(int){0}) == kSuccess ? kSuccess : kGpuIsLost;
}

int nvmlDeviceGetCudaComputeCapability(void* gpu, int* major, int* minor) {
  const int status = number_of(gpu, "sm", 0, major);
  *minor = *major % 10;
  *major /= 10;
  return status;
}

int nvmlDeviceGetName(void* gpu, char* text, unsigned size) { return text_of(gpu, "name", 0, text, size); }
int nvmlDeviceGetPciInfo_v3(void* gpu, struct PciInfo* pci) { return pci_of(gpu, "pci", 0, pci); }
int nvmlDeviceGetMaxPcieLinkGeneration(void* gpu, int* value) {
  return number_of(gpu, "generation", 0, value);
}
int nvmlDeviceGetMaxPcieLinkWidth(void* gpu, int* value) { return number_of(gpu, "max_lanes", 0, value); }
int nvmlDeviceGetCurrPcieLinkWidth(void* gpu, int* value) { return number_of(gpu, "lanes", 0, value); }
int nvmlDeviceGetUtilizationRates(void* gpu, int* rates) { return number_of(gpu, "load", 0, rates); }
int nvmlDeviceGetMemoryInfo(void* gpu, unsigned long long* memory) {
  int percent = 0;
  const int status = number_of(gpu, "memory", 0, &percent);
  memory[0] = 100;
  memory[1] = 100 - percent;
  memory[2] = percent;
  return status;
}
int nvmlDeviceGetNvLinkState(void* gpu, int link, int* is_up) { return number_of(gpu, "up", link, is_up); }
int nvmlDeviceGetNvLinkRemotePciInfo_v2(void* gpu, int link, struct PciInfo* pci) {
  return pci_of(gpu, "end", link, pci);
}
