//! The further columns of CMSSW's layout, built on the device on request.

use std::fmt;

use gpu_core::{Batch, DeviceBox, DeviceSoa, HostSoa, Launch, Stream};

use super::clusters::DeviceClusters;
use crate::clusters::PaddedColumns;
use crate::error::Result;
use crate::kernels::{
    PaddedClustersColumns, PaddedClustersView, SistripPadClusters, SistripWidestCluster,
};

const BLOCK: u32 = 256;

/// [`PaddedColumns`] in a GPU's memory.
pub struct DevicePadded {
    columns: DeviceSoa<PaddedClustersColumns>,
    width: usize,
}

impl DeviceClusters {
    /// Builds the further columns of CMSSW's layout, as wide as the widest cluster. It waits for
    /// the stream, to learn their size.
    ///
    /// # Errors
    /// As [`Self::counts`].
    pub fn padded(&self, stream: &Stream) -> Result<DevicePadded> {
        let n_clusters = self.counts(stream)?.n_clusters;
        let n_rows = n_clusters as usize;
        let shape = Launch::covering(n_rows, BLOCK);
        let widest = DeviceBox::new(0, stream)?;
        let mut batch = stream.batch();
        let size = self.input_view(&mut batch).size;
        let measure = SistripWidestCluster {
            size,
            n_clusters,
            widest: batch.output(&widest),
        };
        // SAFETY: `counts` checked the rows against the room.
        unsafe { batch.launch(shape, measure) }?;
        batch.submit()?;

        let width = widest.get(stream)?;
        let lengths = PaddedClustersColumns {
            adcs: width as usize * n_rows,
            ..PaddedClustersColumns::uniform(n_rows)
        };
        let columns = DeviceSoa::new(lengths, stream)?;
        let mut batch = stream.batch();
        let pad = SistripPadClusters {
            clusters: self.input_view(&mut batch),
            width,
            padded: batch.output_view(&columns),
        };
        // SAFETY: as above, and the output was made for these rows and this width.
        unsafe { batch.launch(shape, pad) }?;
        batch.submit()?;
        Ok(DevicePadded {
            columns,
            width: width as usize,
        })
    }
}

impl DevicePadded {
    /// How many amplitudes each row has room for.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The columns, for kernels of this batch that only read them.
    pub fn input_view<'a>(&'a self, batch: &mut Batch<'a>) -> PaddedClustersView {
        batch.input_view(&self.columns)
    }

    /// The columns, for kernels of this batch that write them.
    pub fn output_view<'a>(&'a self, batch: &mut Batch<'a>) -> PaddedClustersView {
        batch.output_view(&self.columns)
    }

    /// Waits for the stream, and copies the columns to ordinary memory.
    ///
    /// # Errors
    /// [`crate::Error::Gpu`].
    pub fn to_host(&self, stream: &Stream) -> Result<PaddedColumns> {
        let mut host = HostSoa::new(self.columns.lengths(), stream)?;
        let mut batch = stream.batch();
        batch.download_soa(&self.columns, &mut host)?;
        batch.submit()?;
        let columns = host.columns()?;
        Ok(PaddedColumns {
            true_cluster: columns.true_cluster.iter().map(|&flag| flag != 0).collect(),
            cluster_index: columns.cluster_index.to_vec(),
            adcs: columns.adcs.to_vec(),
            width: self.width,
        })
    }
}

impl fmt::Debug for DevicePadded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DevicePadded")
            .field("width", &self.width)
            .finish_non_exhaustive()
    }
}
