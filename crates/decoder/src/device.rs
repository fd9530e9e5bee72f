//! Finds and opens the hardware that a model runs on.

use burn_wgpu::{RuntimeOptions, WgpuDevice, WgpuSetup};

use crate::Error;

/// Where a model runs.
#[derive(Clone, Debug)]
pub enum Device {
    /// With SIMD, natively or in wasm.
    Cpu,
    /// WebGPU in a browser; Vulkan, Metal or Direct3D natively.
    Wgpu(Gpu),
    #[cfg(feature = "cuda")]
    Cuda(burn_cuda::CudaDevice),
}

/// An open wgpu device.
#[derive(Clone, Debug)]
pub struct Gpu {
    name: String,
    device: wgpu::Device,
    burn: WgpuDevice,
}

impl Device {
    /// Opens the first CUDA device.
    #[cfg(feature = "cuda")]
    pub fn cuda() -> Result<Self, Error> {
        // CubeCL panics on a background thread when any of these is missing.
        // SAFETY: both calls only try to load NVIDIA's libraries.
        let (driver, compiler) = unsafe {
            (cudarc::driver::sys::is_culib_present(), cudarc::nvrtc::sys::is_culib_present())
        };
        if !driver {
            return Err(Error::NoCuda("no NVIDIA driver is installed"));
        }
        if !cudarc::driver::CudaContext::device_count().is_ok_and(|count| count > 0) {
            return Err(Error::NoCuda("the NVIDIA driver finds no GPU"));
        }
        if !compiler {
            return Err(Error::NoCuda("NVRTC, a library of the CUDA toolkit, was not found"));
        }
        let toolkit = cubecl::cuda::install::cuda_path();
        if !toolkit.is_some_and(|path| path.join("include/cuda_runtime.h").exists()) {
            return Err(Error::NoCuda("the toolkit's headers were not found: set CUDA_PATH"));
        }
        Ok(Self::Cuda(burn_cuda::CudaDevice::default()))
    }

    /// Says that this build has no CUDA.
    #[cfg(not(feature = "cuda"))]
    pub fn cuda() -> Result<Self, Error> {
        Err(Error::NoCuda("this build was made without the cuda feature"))
    }
}

impl std::fmt::Display for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Cpu => f.write_str("CPU"),
            Self::Wgpu(gpu) => write!(f, "wgpu ({})", gpu.name),
            #[cfg(feature = "cuda")]
            Self::Cuda(_) => f.write_str("CUDA"),
        }
    }
}

impl Gpu {
    /// Opens the fastest adapter. A browser gets WebGPU's default limits, which every GPU meets.
    ///
    /// A software adapter is far slower than [`Device::Cpu`], and is refused unless allowed.
    /// In a browser wgpu cannot tell one, so there the caller asks `isFallbackAdapter` first.
    pub async fn open(allow_software: bool) -> Result<Self, Error> {
        let refuse = |cause: &dyn std::fmt::Display| Error::NoGpu(cause.to_string());
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
            backends: wgpu::Backends::PRIMARY,
            ..wgpu::InstanceDescriptor::new_without_display_handle()
        });
        let power_preference = wgpu::PowerPreference::HighPerformance;
        let options = wgpu::RequestAdapterOptions { power_preference, ..Default::default() };
        let adapter = instance.request_adapter(&options).await;
        let adapter = adapter.map_err(|_| refuse(&"there is no adapter"))?;
        let info = adapter.get_info();
        let software = info.device_type == wgpu::DeviceType::Cpu;
        if software && !allow_software {
            return Err(refuse(&"the only adapter is a software one"));
        }
        if !adapter.features().contains(wgpu::Features::TIMESTAMP_QUERY) {
            return Err(refuse(&"the adapter lacks timestamp queries, which CubeCL needs"));
        }
        let descriptor = if cfg!(target_family = "wasm") {
            let required_features = wgpu::Features::TIMESTAMP_QUERY;
            wgpu::DeviceDescriptor { required_features, ..Default::default() }
        } else {
            // Training runs Burn's own kernels, which use whatever the adapter offers.
            let required_features = adapter.features()
                - wgpu::Features::MAPPABLE_PRIMARY_BUFFERS
                - wgpu::Features::all_experimental_mask();
            let required_limits = adapter.limits();
            wgpu::DeviceDescriptor { required_features, required_limits, ..Default::default() }
        };
        let opened = adapter.request_device(&descriptor).await;
        let (device, queue) = opened.map_err(|error| refuse(&error))?;
        let setup =
            WgpuSetup { instance, adapter, device: device.clone(), queue, backend: info.backend };
        let burn = burn_wgpu::init_device(setup, RuntimeOptions::default());
        Ok(Self { name: info.name, device, burn })
    }

    /// Calls `report` with the cause if the device is lost or rejects a command. Results from
    /// then on cannot be trusted.
    pub fn on_failure(&self, report: impl Fn(String) + Clone + Send + Sync + 'static) {
        let rejected = report.clone();
        self.device.on_uncaptured_error(std::sync::Arc::new(move |error: wgpu::Error| {
            rejected(error.to_string())
        }));
        self.device.set_device_lost_callback(move |_, cause| report(cause));
    }

    pub fn burn_device(&self) -> WgpuDevice {
        self.burn.clone()
    }
}
