package kafka

// BumpingVersion is the transaction.version from which the end of each transaction
// raises its producer's epoch (KIP-890).
const BumpingVersion = 2

// TransactionGuard is a partition's promise that a producer's transaction has not
// ended since its coordinator was asked about it (KIP-890). Zero is no guard.
type TransactionGuard uint64

// TransactionCheck is what a partition needs to judge a transactional batch or a
// marker. It means nothing for any other batch.
type TransactionCheck struct {
	Guard TransactionGuard
	// BumpsEpoch says that the writer follows transaction.version=2, in which each
	// marker raises the producer's epoch.
	BumpsEpoch bool
}
